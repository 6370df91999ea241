#include "avro/schema.h"
