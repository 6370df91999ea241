#include "sql/moment.h"

#include <duckdb/common/types/timestamp.hpp>
#include <duckdb/common/types/value.hpp>

#include "sql/errors.h"

namespace lechwe {

Moment MomentOf(duckdb::ClientContext& context, const duckdb::Value& value) {
  const std::string text = value.ToString();
  if (text.find_first_not_of("0123456789") == std::string::npos) return OrThrow(ParseMoment(text));
  if (value.type().IsIntegral()) return value.GetValue<int64_t>();
  const auto micros = value.CastAs(context, duckdb::LogicalType::TIMESTAMP_TZ).GetValueUnsafe<int64_t>();
  if (!duckdb::Timestamp::IsFinite(duckdb::timestamp_t(micros)))
    Throw(InvalidInput("a table has no version at the time {}", text));
  return UnixTime(std::chrono::floor<UnixTime::duration>(std::chrono::microseconds(micros)));
}

}  // namespace lechwe
