# lechwe_layer(NAME LIBRARY...) builds src/NAME as the library lechwe_NAME, and tests/NAME as the program NAME_test.
function(lechwe_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.cc)
  add_library(lechwe_${name} STATIC ${sources})
  target_include_directories(lechwe_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(lechwe_${name} PUBLIC ${ARGN})
  set_property(GLOBAL APPEND PROPERTY LECHWE_LAYERS lechwe_${name})

  file(GLOB_RECURSE tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${name}/*.cc)
  if(LECHWE_TESTS AND tests)
    add_executable(${name}_test ${tests})
    target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_link_libraries(${name}_test PRIVATE lechwe_${name} GTest::gmock_main)
    target_compile_options(${name}_test PRIVATE -O0 -g0)  # Tests spend their time in the library.
    set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME ${name} COMMAND ${name}_test)
  endif()
endfunction()
