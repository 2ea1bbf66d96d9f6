#include "conformance/worker.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/string_view.h"
#include "common/base/catching.h"
#include "delegate/backends/device_report.h"

namespace litegpu::conformance {
namespace {

// Our lines share a pipe with what drivers print, so that their order is kept.
constexpr absl::string_view kMark = "\x01litegpu ";

void Say(const Json& message) {
  absl::PrintF("\n%s%s\n", kMark, JsonText(message));
  std::fflush(stdout);
}

Worker::Message Heard(absl::string_view text) {
  const Json message = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (message.contains("verdict")) return Outcome{message["verdict"], message["message"]};
  if (message.contains("device"))
    return OpenedDevice{message["device"], std::chrono::seconds(message["timeout"].get<int64_t>())};
  if (message.contains("error")) return absl::NotFoundError(message["error"].get<std::string>());
  return absl::DataLossError(absl::StrCat("the driver printed into its result: ", text));
}

void Work(const Setup& setup) {
  OpenedDevice device = {};
  const absl::StatusOr<CaseRunner> run = Catching([&] { return setup(device); });
  if (run.ok()) {
    Say({{"device", device.description}, {"timeout", device.timeout.count()}});
    for (size_t index = 0; std::fread(&index, sizeof index, 1, stdin) == 1;) {
      const Outcome outcome = (*run)(index);
      Say({{"verdict", outcome.verdict}, {"message", outcome.message}});
    }
  } else {
    Say({{"error", std::string(run.status().message())}});
  }
}

bool IsComplaint(absl::string_view line) {
  constexpr std::array kSigns = {"Validation Error", "data race",  "Invalid read", "Invalid write",
                                 "divergence",       "Oclgrind -", "runtime error"};
  return std::ranges::any_of(kSigns,
                             [&](const char* sign) { return absl::StrContains(line, sign); });
}

}  // namespace

Worker::Worker(const Setup& setup) : process_([&] { Work(setup); }) {}

void Worker::Send(size_t index) const {
  process_.Send({reinterpret_cast<const char*>(&index), sizeof index});
}

std::optional<Worker::Message> Worker::Receive() {
  const std::string chunk = process_.Receive();
  if (chunk.empty()) {
    return absl::AbortedError(absl::StrCat("it crashed (", process_.Reap(), ") ",
                                           complaint_.empty() ? last_line_ : complaint_));
  }
  pending_ += chunk;
  std::optional<Message> message = TakeLines();
  if (auto* outcome = message ? std::get_if<Outcome>(&*message) : nullptr;
      outcome != nullptr && !complaint_.empty())
    *outcome = {Outcome::kFailed,
                absl::StrCat(std::exchange(complaint_, {}), " ", outcome->message)};
  return message;
}

std::optional<Worker::Message> Worker::TakeLines() {
  for (size_t end = pending_.find('\n'); end != std::string::npos; end = pending_.find('\n')) {
    const std::string line = pending_.substr(0, end);
    pending_.erase(0, end + 1);
    if (absl::StartsWith(line, kMark)) return Heard(line.substr(kMark.size()));
    if (complaint_.empty() && IsComplaint(line)) complaint_ = line;
    if (!line.empty() && !absl::StartsWith(last_line_, "SUMMARY")) last_line_ = line;
  }
  return std::nullopt;
}

}  // namespace litegpu::conformance
