# What `cmake --install` gives: a folder that can be moved anywhere, and needs only glibc. tools/package makes the wheel
# and the archive of it.

# A program links one library, whatever the layers are.
get_property(layers GLOBAL PROPERTY LECHWE_LAYERS)
add_library(lechwe_whole STATIC)
set_target_properties(lechwe_whole PROPERTIES OUTPUT_NAME lechwe LINKER_LANGUAGE CXX)
foreach(layer ${layers})
  target_sources(lechwe_whole PRIVATE $<TARGET_OBJECTS:${layer}>)
  get_target_property(used ${layer} LINK_LIBRARIES)
  foreach(library ${used})
    get_target_property(type ${library} TYPE)
    if(type MATCHES "SHARED_LIBRARY|UNKNOWN_LIBRARY")
      list(APPEND shared_libraries $<TARGET_FILE_NAME:${library}>)
    endif()
  endforeach()
endforeach()
list(REMOVE_DUPLICATES shared_libraries)

set_target_properties(lechwe PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS lechwe RUNTIME_DEPENDENCY_SET bundled DESTINATION bin)
install(TARGETS lechwe_python RUNTIME_DEPENDENCY_SET bundled DESTINATION python/lechwe)
install(DIRECTORY python/lechwe DESTINATION python PATTERN __pycache__ EXCLUDE)
install(CODE "cmake_policy(SET CMP0207 NEW)")  # One spelling for each library's path.
install(RUNTIME_DEPENDENCY_SET bundled DESTINATION lib
  PRE_EXCLUDE_REGEXES "^(ld-linux.*|lib(c|dl|m|pthread|resolv|rt|util))\\.so")

install(TARGETS lechwe_whole DESTINATION lib)
find_path(ARROW_HEADERS arrow/api.h REQUIRED)
install(DIRECTORY include/lechwe ${ARROW_HEADERS}/arrow DESTINATION include FILES_MATCHING PATTERN *.h PATTERN *.hpp)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(lechweConfigVersion.cmake COMPATIBILITY SameMinorVersion)
configure_package_config_file(cmake/lechweConfig.cmake.in lechweConfig.cmake.in INSTALL_DESTINATION lib/cmake/lechwe)
file(GENERATE OUTPUT lechweConfig.cmake INPUT ${PROJECT_BINARY_DIR}/lechweConfig.cmake.in)
install(FILES ${PROJECT_BINARY_DIR}/lechweConfig.cmake ${PROJECT_BINARY_DIR}/lechweConfigVersion.cmake
  DESTINATION lib/cmake/lechwe)

# For the shell's line editor, on a machine that has no descriptions of terminals.
find_path(TERMINFO 78/xterm PATH_SUFFIXES share/terminfo REQUIRED)
foreach(terminal alacritty ansi dumb foot linux putty rxvt screen screen-256color screen.xterm-256color tmux
                 tmux-256color vt100 vt220 xterm xterm-256color xterm-color)
  string(SUBSTRING ${terminal} 0 1 initial)
  string(HEX ${initial} initial)
  file(REAL_PATH ${TERMINFO}/${initial}/${terminal} description)
  install(FILES ${description} DESTINATION lib/terminfo/${initial} RENAME ${terminal})
endforeach()
