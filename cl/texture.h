#ifndef LITEGPU_CL_TEXTURE_H_
#define LITEGPU_CL_TEXTURE_H_

#include "cl/context.h"

namespace litegpu::cl {

// A buffer that is `range` of its own. With Quirks::no_images_of_sub_buffers it is only to be read.
absl::StatusOr<Owned<cl_mem>> CreatePart(const Context& context, const Range& range);

// An image of the first `bytes` of `buffer`.
absl::StatusOr<Owned<cl_mem>> CreateTexture(const Context& context, cl_mem buffer, int64_t bytes,
                                            BindingKind kind);

}  // namespace litegpu::cl

#endif  // LITEGPU_CL_TEXTURE_H_
