// Prints docs/ops.md's table from the op table.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "delegate/ops/table.h"

int main() {
  absl::PrintF("| Op | Versions | Types |\n|---|---|---|\n");
  for (const litegpu::OpSpec& op : litegpu::Ops()) {
    const bool custom = op.op.custom();
    const bool any = (op.types | litegpu::kAnyType).ToString() == op.types.ToString();
    absl::PrintF("| %s | %s | %s |\n", op.op.name,
                 custom ? "custom" : absl::StrCat("up to ", op.max_version),
                 any ? "any" : op.types.ToString());
  }
}
