#ifndef LITEGPU_CL_TEXTURE_H_
#define LITEGPU_CL_TEXTURE_H_

#include <vector>

#include "cl/context.h"

namespace litegpu::cl {

// An image of the bytes of `range`. It is added to `views`, as is any buffer made for it.
absl::StatusOr<cl_mem> CreateTexture(const Context& context, const Range& range, BindingKind kind,
                                     std::vector<Owned<cl_mem>>& views);

}  // namespace litegpu::cl

#endif  // LITEGPU_CL_TEXTURE_H_
