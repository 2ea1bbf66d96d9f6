#include "delegate/ops/table.h"
