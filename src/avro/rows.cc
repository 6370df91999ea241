#include "avro/rows.h"

#include <arrow/type.h>

#include <utility>

#include "avro/plan.h"
#include "avro/stored_types.h"

namespace lechwe::avro {
namespace {

using arrow::Type;

Form FormOf(const Schema& schema, Type::type stored) {
  switch (schema.kind) {
    case Kind::kBoolean:
      return Form::kBoolean;
    case Kind::kInt:
      return Form::kInt;
    case Kind::kLong:
      return MicrosecondsPerUnit(schema) > 1 ? Form::kMilliseconds : Form::kLong;
    case Kind::kFloat:
      return Form::kFloat;
    case Kind::kDouble:
      return Form::kDouble;
    case Kind::kBytes:
    case Kind::kString:
      return stored == Type::DECIMAL128 ? Form::kBytesDecimal : Form::kBytes;
    case Kind::kFixed:
      return stored == Type::DECIMAL128 ? Form::kFixedDecimal : stored == Type::STRING ? Form::kUuid : Form::kFixed;
    case Kind::kEnum:
      return Form::kEnum;
    case Kind::kRecord:
      return Form::kRecord;
    case Kind::kArray:
    case Kind::kMap:
      return Form::kItems;
    default:
      return Form::kNull;
  }
}

// `type` is what ToArrow made of the schema.
Plan Compile(const Schema& wrapped, const std::shared_ptr<arrow::DataType>& type) {
  const Optional optional = Unwrap(wrapped);
  const Schema& schema = *optional.value;
  Plan plan{.form = FormOf(schema, type->id()),
            .branches = optional.branches,
            .null_branch = optional.null_branch,
            .size = schema.size,
            .schema = &schema,
            .type = type};
  if (type->id() == Type::DECIMAL128) {
    plan.decimal_limit = 1;
    for (int digit = 0; digit < schema.precision; ++digit) plan.decimal_limit *= 10;
  } else if (type->id() == Type::MAP) {
    Plan& entry = plan.children.emplace_back(Plan{.form = Form::kRecord, .type = type->field(0)->type()});
    entry.children.push_back({.form = Form::kBytes, .type = arrow::utf8()});
    entry.children.push_back(Compile(*schema.children[0], entry.type->field(1)->type()));
  } else {
    for (int i = 0; i < type->num_fields(); ++i) {
      plan.children.push_back(Compile(*schema.children[i], type->field(i)->type()));
      if (plan.form == Form::kRecord) plan.children.back().name = schema.names[i];
    }
  }
  return plan;
}

}  // namespace

Result<RowCodec> RowCodec::Make(std::string_view schema_json) {
  RowCodec codec;
  ARROW_ASSIGN_OR_RAISE(codec.record_, ParseSchema(schema_json));
  ARROW_ASSIGN_OR_RAISE(codec.fields_, ToArrow(*codec.record_));
  codec.plan_ = std::make_shared<const Plan>(Compile(*codec.record_, arrow::struct_(codec.fields_->fields())));
  return codec;
}

}  // namespace lechwe::avro
