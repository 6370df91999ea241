#include "sql/scan/limits.h"

#include <duckdb/planner/operator/logical_comparison_join.hpp>
#include <duckdb/planner/operator/logical_distinct.hpp>
#include <duckdb/planner/operator/logical_get.hpp>
#include <duckdb/planner/operator/logical_top_n.hpp>
#include <set>

namespace lechwe {
namespace {

using duckdb::LogicalOperator;
using duckdb::LogicalOperatorType;

bool PicksRows(const LogicalOperator& plan) {
  return plan.type == LogicalOperatorType::LOGICAL_LIMIT || plan.type == LogicalOperatorType::LOGICAL_TOP_N ||
         (plan.type == LogicalOperatorType::LOGICAL_DISTINCT &&
          plan.Cast<duckdb::LogicalDistinct>().distinct_type == duckdb::DistinctType::DISTINCT_ON);
}

// The hints of the scans in a plan: of all, and of those whose rows it picks from.
struct Scans {
  std::set<const duckdb::DynamicTableFilterSet*> all;
  std::set<const duckdb::DynamicTableFilterSet*> picked;
};

Scans Visit(LogicalOperator& plan) {
  Scans scans;
  for (const auto& child : plan.children) {
    Scans below = Visit(*child);
    scans.all.merge(below.all);
    scans.picked.merge(below.picked);
  }
  if (plan.type == LogicalOperatorType::LOGICAL_GET) {
    scans.all.insert(plan.Cast<duckdb::LogicalGet>().dynamic_filters.get());
  } else if (plan.type == LogicalOperatorType::LOGICAL_TOP_N && !scans.picked.empty()) {
    plan.Cast<duckdb::LogicalTopN>().dynamic_filter = nullptr;
  } else if (auto* join = dynamic_cast<duckdb::LogicalComparisonJoin*>(&plan);
             join != nullptr && join->filter_pushdown) {
    std::erase_if(join->filter_pushdown->probe_info,
                  [&](const auto& target) { return scans.picked.contains(target.dynamic_filters.get()); });
  }
  if (PicksRows(plan)) scans.picked = scans.all;
  return scans;
}

}  // namespace

void KeepHintsAboveLimits(LogicalOperator& plan) { Visit(plan); }

}  // namespace lechwe
