#ifndef LITEGPU_TESTS_SUPPORT_PRESENTED_GPU_H_
#define LITEGPU_TESTS_SUPPORT_PRESENTED_GPU_H_

// A software device takes host paths that no GPU takes. So two loader layers present the driver
// behind them as the GPU of the profile's file that LITEGPU_PRESENT_AS names.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <string>

#include "nlohmann/json.hpp"

namespace litegpu {

struct PresentedGpu {
  explicit PresentedGpu(const char* api) {
    const char* path = std::getenv("LITEGPU_PRESENT_AS");
    const auto profile = nlohmann::json::parse(std::ifstream(path != nullptr ? path : ""));
    name = profile.at("gpu");
    vendor = std::stoul(profile.at("vendor").get<std::string>(), nullptr, 16);
    discrete = profile.at("kind") == "discrete";
    cores = profile.at("traits").at("cores");
    limits = profile.at(api).at("limits");
  }

  // These keep a limit within both the driver's and the GPU's.
  template <typename Number>
  void Lower(const char* limit, Number& value) const {
    value = std::min(value, limits.at(limit).get<Number>());
  }
  template <typename Number>
  void Align(Number& value, int units_per_byte = 1) const {
    value = std::max<Number>(value, limits.at("alignment").get<Number>() * units_per_byte);
  }

  std::string name;
  uint32_t vendor = 0;
  bool discrete = false;
  uint32_t cores = 0;
  nlohmann::json limits;
};

}  // namespace litegpu

#endif  // LITEGPU_TESTS_SUPPORT_PRESENTED_GPU_H_
