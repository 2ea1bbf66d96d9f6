#ifndef LITEGPU_CL_PROGRAM_H_
#define LITEGPU_CL_PROGRAM_H_

#include <memory>
#include <utility>
#include <vector>

#include "cl/bound_kernel.h"
#include "cl/context.h"

namespace litegpu::cl {

class DeviceProgram : public Program {
 public:
  static absl::StatusOr<std::unique_ptr<Program>> Build(std::shared_ptr<const Context> context,
                                                        const ProgramSource& source,
                                                        absl::string_view binary);

  DeviceProgram(std::shared_ptr<const Context> context, Owned<cl_program> program,
                std::vector<BindingKind> bindings)
      : context_(std::move(context)),
        program_(std::move(program)),
        bindings_(std::move(bindings)) {}

  absl::StatusOr<std::string> Binary() const override;

  // The launch's mark is the word `mark` of `marks`.
  absl::StatusOr<BoundKernel> Bind(const Launch& launch, cl_mem marks, size_t mark) const;

 private:
  bool NeedsSubBuffers(const Launch& launch, const Buffer* buffer) const;

  std::shared_ptr<const Context> context_;
  Owned<cl_program> program_;
  std::vector<BindingKind> bindings_;
};

}  // namespace litegpu::cl

#endif  // LITEGPU_CL_PROGRAM_H_
