#include "sql/client/parameters.h"

#include <string>

#include "expr/parameters.h"
#include "sql/errors.h"

namespace lechwe {

std::vector<BoundParameters> ShareOutParameters(
    duckdb::ClientContext& context, const SqlOptions& options,
    const duckdb::vector<duckdb::unique_ptr<duckdb::SQLStatement>>& statements) {
  std::vector<BoundParameters> shares(statements.size());
  const auto give = [&](const std::string& name, const Parameter& parameter) {
    const auto value = CatchingSql([&] { return ValueOfParameter(context, parameter); });
    if (!value.ok()) Throw(At("parameter $" + name, value.status()));
    bool taken = false;
    for (size_t i = 0; i < statements.size(); ++i) {
      if (!statements[i]->named_param_map.contains(name)) continue;
      if (!shares[i].emplace(name, *value).second) Throw(InvalidInput("parameter ${} was given twice", name));
      taken = true;
    }
    if (!taken) Throw(InvalidInput("a value was given for parameter ${}, which the SQL does not have", name));
  };
  for (size_t i = 0; i < options.parameters.size(); ++i) give(std::to_string(i + 1), options.parameters[i]);
  for (const auto& [name, parameter] : options.named_parameters) give(name, parameter);

  for (size_t i = 0; i < statements.size(); ++i) {
    if (statements[i]->type == duckdb::StatementType::PREPARE_STATEMENT) continue;  // EXECUTE will bring them.
    for (const auto& [name, position] : statements[i]->named_param_map) {
      if (!shares[i].contains(name)) Throw(InvalidInput("no value was given for parameter ${}", name));
    }
  }
  return shares;
}

}  // namespace lechwe
