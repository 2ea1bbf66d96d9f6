#include "common/codegen/kernel_writer.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/base/embedded.h"
#include "common/base/integers.h"
#include "common/base/status.h"

namespace litegpu {

namespace {

constexpr std::array kBaseNames = {"BASE_X", "BASE_Y", "BASE_Z"};

// The most groups along each axis that one dispatch takes.
Grid PartOf(const Grid& groups, double flops, const Target& target) {
  Grid part = groups;
  for (int64_t& side : part) side = std::min(side, target.device.limits.groups);
  const double each = flops / static_cast<double>(groups[0] * groups[1] * groups[2]);
  // The outer axes go first, since groups that are near in x share their operands.
  for (int axis = 2; axis >= 0; --axis) {
    const double excess =
        each * static_cast<double>(part[0] * part[1] * part[2]) / target.most_dispatch_flops;
    if (excess > 1)
      part[axis] =
          std::max<int64_t>(static_cast<int64_t>(static_cast<double>(part[axis]) / excess), 1);
  }
  return part;
}

}  // namespace

KernelWriter::KernelWriter(const Graph& graph, const Target& target, absl::string_view kernel,
                           const Options& options)
    : graph_(graph),
      target_(target),
      definitions_(options.specialize, options.varying, kernel),
      constants_(options.weights_apart),
      math_(target.device) {
  dispatch_.path = std::string(kernel);
  dispatch_.kernel = std::string(kernel.substr(kernel.rfind('/') + 1));
}

void KernelWriter::DefineTypes(Arithmetic type, int width) {
  uses_long_ |= type == Arithmetic::kLong;
  width_ = width;
  Define("WIDTH", width);
  Define("Scalar", TypeName(type, 1));
  Define("Vector", TypeName(type, width));
  Flag("INTEGERS", type != Arithmetic::kFloat);
}

void KernelWriter::Include(absl::string_view path) {
  parts_.push_back(SourcePiece::File(absl::StrCat(path, ".kernel")));
}

void KernelWriter::IncludeFor(absl::string_view path, absl::string_view name) {
  const std::string upper = absl::AsciiStrToUpper(name);
  const std::string capital = absl::StrCat(upper.substr(0, 1), name.substr(1));
  parts_.push_back(SourcePiece::Text(
      absl::StrReplaceAll(EmbeddedText(absl::StrCat("shaders/", path, ".kernel")),
                          {{"operand", name}, {"Operand", capital}, {"OPERAND", upper}})));
}

std::string KernelWriter::Bind(const Dispatch::Binding& binding, BindingKind kind) {
  return absl::StrCat("buffer", dispatch_.Bind(binding, kind));
}

std::string KernelWriter::BindForReading(const Operand& operand, const Access& access,
                                         BindingKind kind) {
  const bool constant = graph_.values[operand.value].constant != nullptr;
  return Bind({.value = constant ? Dispatch::kConstants : operand.value,
               .written = false,
               .index = access.constants},
              kind);
}

absl::Status KernelWriter::CheckLimits(const Grid& group_size) const {
  const auto& [limits, features] = std::tie(target_.device.limits, target_.device.features);
  if (group_size[0] * group_size[1] > limits.group_size) {
    return Unsupported("groups of ", group_size[0] * group_size[1],
                       " threads are above the device's ", limits.group_size);
  }
  const auto buffers = std::ranges::count(dispatch_.binding_kinds, BindingKind::kBuffer);
  if (buffers > limits.bindings) {
    return WithCause(Cause::kTooManyBuffers,
                     Unsupported(buffers, " buffers are above the device's ", limits.bindings));
  }
  for (const PackedConstants& constants : dispatch_.constants) {
    if (constants.bytes() > limits.binding_bytes) {
      return Unsupported("weights of ", constants.bytes(),
                         " bytes are above the device's bindings of ", limits.binding_bytes);
    }
  }
  if (width_ > target_.device.max_vector_width())
    return Unsupported("the API has no vectors of ", width_);
  if (uses_long_ && !limits.int64) return Unsupported("the device lacks int64");
  const ProgramNeeds& needs = dispatch_.needs;
  if (needs.half_arithmetic && !features.half_arithmetic)
    return Unsupported("the device has no float16 arithmetic");
  if (needs.subgroup_arithmetic && !features.subgroup_arithmetic)
    return Unsupported("the device has no subgroup arithmetic");

  for (size_t slot = 0; slot < dispatch_.bindings.size(); ++slot) {
    const BindingKind kind = dispatch_.binding_kinds[slot];
    if (kind == BindingKind::kBuffer) continue;
    const auto [value, written, constants] = dispatch_.bindings[slot];
    const int64_t bytes = value == Dispatch::kConstants
                              ? dispatch_.constants[constants].bytes()
                              : target_.device.BoundBytes(graph_.values[value].bytes());
    if (bytes / (kind == BindingKind::kHalfTexture ? 8 : 16) > features.most_texels)
      return Unsupported("a tensor is larger than the device's textures");
  }
  return absl::OkStatus();
}

void KernelWriter::DefineInterface(const Grid& group_size, bool in_parts) {
  Define("GROUP_SIZE_X", group_size[0]);
  Define("GROUP_SIZE_Y", group_size[1]);
  Flag("USES_LONG", uses_long_);
  Flag("USES_HALF", dispatch_.needs.half_arithmetic);
  Flag("USES_DOT", dispatch_.needs.integer_dot);
  Flag("USES_SUBGROUPS", dispatch_.needs.subgroup_arithmetic);
  Flag("USES_MATRICES", dispatch_.needs.matrices);
  Flag("EXACT_HALVES", exact_halves_);
  Flag("NARROW_STORES", target_.device.features.narrow_stores &&
                            std::ranges::any_of(dispatch_.bindings, [&](const auto& binding) {
                              return binding.written && binding.is_tensor() &&
                                     BitsOf(graph_.values[binding.value].type) < 32;
                            }));

  for (size_t slot = 0; slot < dispatch_.bindings.size(); ++slot) {
    // A program is made for its texels' type, so its text must tell them apart.
    if (dispatch_.binding_kinds[slot] != BindingKind::kBuffer)
      Define(absl::StrCat("TEXEL_BYTES_", slot), TexelBytes(dispatch_.binding_kinds[slot]));
  }
  Define("BUFFERS(READ, WRITE, TEXTURE)", dispatch_.BuffersText());

  if (in_parts) return;
  for (const char* base : kBaseNames) Define(base, 0);
}

absl::StatusOr<std::vector<Dispatch>> KernelWriter::Finish(const Grid& groups,
                                                           const Grid& group_size,
                                                           double flops) && {
  if (target_.device.traits.unaligned_vectors)
    dispatch_.pieces.push_back(SourcePiece::File("dialect/unaligned.cl"));
  DefineGuard();
  dispatch_.constants = constants_.all();
  RETURN_IF_ERROR(CheckLimits(group_size));
  const Grid step = PartOf(groups, flops, target_);
  const bool in_parts = step != groups || definitions_.for_any_size();
  DefineInterface(group_size, in_parts);
  dispatch_.group_size = group_size;
  dispatch_.sizes =
      definitions_.TakeSizes(MostPassedSizes(target_.device) - int{kBaseNames.size()});
  dispatch_.definitions = definitions_.text();
  for (const std::vector<SourcePiece>& pieces :
       {math_.Pieces(), {SourcePiece::Text(definitions_.quotients() + accessors_)}, parts_})
    dispatch_.pieces.insert(dispatch_.pieces.end(), pieces.begin(), pieces.end());

  const auto count = [](const Grid& grid) {
    return static_cast<double>(grid[0] * grid[1] * grid[2]);
  };
  std::vector<Dispatch> parts;
  for (int64_t z = 0; z < groups[2]; z += step[2]) {
    for (int64_t y = 0; y < groups[1]; y += step[1]) {
      for (int64_t x = 0; x < groups[0]; x += step[0]) {
        Dispatch& part = parts.emplace_back(dispatch_);
        part.guard.continues = parts.size() > 1;
        const Grid base = {x, y, z};
        for (size_t axis = 0; axis < base.size(); ++axis) {
          part.groups[axis] = std::min(step[axis], groups[axis] - base[axis]);
          if (in_parts) part.sizes.push_back({kBaseNames[axis], static_cast<int32_t>(base[axis])});
        }
        const double share = count(part.groups) / count(groups);
        part.flops = flops * share;
        part.bytes *= share;
      }
    }
  }
  return parts;
}

}  // namespace litegpu
