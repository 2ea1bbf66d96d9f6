#include "vulkan/spirv.h"

#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#include <glslang/SPIRV/GlslangToSpv.h>

#include <array>
#include <cstring>
#include <set>
#include <spirv-tools/libspirv.hpp>
#include <spirv-tools/optimizer.hpp>

namespace litegpu::vulkan {

namespace {

absl::StatusOr<std::vector<uint32_t>> Translate(const std::string& source) {
  [[maybe_unused]] static const bool kInitialized = glslang::InitializeProcess();
  glslang::TShader shader(EShLangCompute);
  const char* text = source.c_str();
  shader.setStrings(&text, 1);
  shader.setEnvInput(glslang::EShSourceGlsl, EShLangCompute, glslang::EShClientVulkan, 100);
  shader.setEnvClient(glslang::EShClientVulkan, glslang::EShTargetVulkan_1_1);
  shader.setEnvTarget(glslang::EShTargetSpv, glslang::EShTargetSpv_1_3);
  const auto rules = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules);
  if (!shader.parse(GetDefaultResources(), 450, false, rules))
    return absl::InternalError(absl::StrCat("glslang: ", shader.getInfoLog()));
  glslang::TProgram program;
  program.addShader(&shader);
  if (!program.link(rules))
    return absl::InternalError(absl::StrCat("glslang: ", program.getInfoLog()));
  std::vector<uint32_t> words;
  glslang::GlslangToSpv(*program.getIntermediate(EShLangCompute), words);
  return words;
}

// Unrolls the loops that are marked so and have constant bounds, and turns the arrays that
// they index into variables.
void RegisterUnrolling(spvtools::Optimizer& optimizer) {
  optimizer.RegisterPass(spvtools::CreateMergeReturnPass())
      .RegisterPass(spvtools::CreateInlineExhaustivePass())
      .RegisterPass(spvtools::CreateEliminateDeadFunctionsPass())
      .RegisterPass(spvtools::CreateSSARewritePass())
      .RegisterPass(spvtools::CreateCCPPass())
      .RegisterPass(spvtools::CreateDeadBranchElimPass())
      .RegisterPass(spvtools::CreateAggressiveDCEPass())
      .RegisterPass(spvtools::CreateLoopUnrollPass(/*fully_unroll=*/true))
      .RegisterPass(spvtools::CreateCCPPass())
      .RegisterPass(spvtools::CreateDeadBranchElimPass())
      .RegisterPass(spvtools::CreateScalarReplacementPass(/*size_limit=*/0))
      .RegisterPass(spvtools::CreateSSARewritePass())
      .RegisterPass(spvtools::CreateAggressiveDCEPass());
}

// GLSL has no words for these modes. The numbers are those of SPV_KHR_float_controls.
void AddFloatModes(const FloatModes& wanted, std::vector<uint32_t>& module) {
  enum Opcode : uint8_t {
    kExtension = 10,
    kEntryPoint = 15,
    kExecutionMode = 16,
    kCapability = 17
  };
  struct Mode {
    bool wanted;
    uint32_t capability;
    uint32_t mode;
    uint32_t bits;
  };
  const std::array<Mode, 4> modes = {
      {{.wanted = wanted.special_floats, .capability = 4466, .mode = 4461, .bits = 32},
       {.wanted = wanted.special_halves, .capability = 4466, .mode = 4461, .bits = 16},
       {.wanted = wanted.subnormal_halves, .capability = 4464, .mode = 4459, .bits = 16},
       {.wanted = wanted.nearest_halves, .capability = 4467, .mode = 4462, .bits = 16}}};
  // An instruction's first word has its length above its opcode.
  const auto first_word = [](Opcode opcode, uint32_t length) { return length << 16 | opcode; };
  const auto opcode_at = [&](int64_t at) { return module[at] & 0xffff; };
  const auto next = [&](int64_t at) { return at + (module[at] >> 16); };

  int64_t extensions = 5;  // After the header, and then after the capabilities.
  while (opcode_at(extensions) == kCapability) extensions = next(extensions);
  int64_t entry = extensions;
  while (opcode_at(entry) != kEntryPoint) entry = next(entry);
  std::set<uint32_t> capabilities;
  for (const Mode& mode : modes) {
    if (!mode.wanted) continue;
    capabilities.insert(mode.capability);
    module.insert(module.begin() + next(entry),
                  {first_word(kExecutionMode, 4), module[entry + 2], mode.mode, mode.bits});
  }
  if (capabilities.empty()) return;
  constexpr absl::string_view kName = "SPV_KHR_float_controls";
  std::array<uint32_t, kName.size() / 4 + 2> extension = {};
  extension[0] = first_word(kExtension, extension.size());
  std::memcpy(&extension[1], kName.data(), kName.size());
  module.insert(module.begin() + extensions, extension.begin(), extension.end());
  for (const uint32_t capability : capabilities)
    module.insert(module.begin() + extensions, {first_word(kCapability, 2), capability});
}

}  // namespace

absl::StatusOr<std::vector<uint32_t>> CompileToSpirv(const std::string& source,
                                                     const SpirvOptions& options) {
  ASSIGN_OR_RETURN(const std::vector<uint32_t> words, Translate(source));
  std::string errors;
  const auto collect = [&](spv_message_level_t, const char*, const spv_position_t&,
                           const char* message) { errors += message; };

  // Most drivers inline and unroll as suits them. They only need the unused parts of
  // the prelude gone, since a module's capabilities must all be supported.
  spvtools::Optimizer optimizer(SPV_ENV_VULKAN_1_1);
  optimizer.SetMessageConsumer(collect);
  optimizer.RegisterPass(spvtools::CreateEliminateDeadFunctionsPass())
      .RegisterPass(spvtools::CreateLocalSingleStoreElimPass())
      .RegisterPass(spvtools::CreateDeadBranchElimPass())
      .RegisterPass(spvtools::CreateAggressiveDCEPass());
  if (options.unroll) RegisterUnrolling(optimizer);
  spvtools::OptimizerOptions unchecked;
  unchecked.set_run_validator(false);
  std::vector<uint32_t> optimized;
  const auto failure = [&] { return absl::InternalError(absl::StrCat("SPIRV-Tools: ", errors)); };
  if (!optimizer.Run(words.data(), words.size(), &optimized, unchecked)) return failure();
  AddFloatModes(options.float_modes, optimized);
  spvtools::SpirvTools validator(SPV_ENV_VULKAN_1_1);
  validator.SetMessageConsumer(collect);
  spvtools::ValidatorOptions quick;
  quick.SetFriendlyNames(false);
  if (!validator.Validate(optimized.data(), optimized.size(), quick)) return failure();
  return optimized;
}

}  // namespace litegpu::vulkan
