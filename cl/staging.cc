#include "cl/staging.h"

#include <algorithm>
#include <tuple>

namespace litegpu::cl {

absl::Status Staging::Initialize(cl_context context, cl_command_queue queue,
                                 const Commands& commands) {
  // Mapping takes two commands where a copy takes one, and mapped ranges must not overlap.
  constexpr int64_t kLeastMappedBytes = 64 << 10;
  std::vector<Range> mapped;
  std::vector<Range> copied;
  const auto add = [&](const Range& range, bool may_map, std::vector<Transfer>& transfers) {
    const auto overlaps = [&](const Range& other) { return Overlap(range, other); };
    const bool maps = may_map && !commands.shares_buffers && BufferOf(range).mappable &&
                      range.bytes >= kLeastMappedBytes && std::ranges::none_of(mapped, overlaps);
    (maps ? mapped : copied).push_back(range);
    transfers.push_back({.range = range, .maps = maps});
  };
  for (const Range& range : commands.inputs) add(range, !commands.Overwrites(range), inputs_);
  for (const Range& range : commands.outputs) add(range, true, outputs_);

  // Memory that the driver allocates is pinned, so copies run at full speed.
  const std::vector<int64_t> offsets = StagingOffsets(copied);
  const auto bytes = static_cast<size_t>(offsets.back());
  ASSIGN_OR_RETURN(buffer_, Create("clCreateBuffer", api_.clCreateBuffer, api_.clReleaseMemObject,
                                   context, CL_MEM_ALLOC_HOST_PTR, bytes, nullptr));
  cl_int code = CL_SUCCESS;
  staged_ = static_cast<std::byte*>(api_.clEnqueueMapBuffer(queue, buffer_.get(), CL_TRUE,
                                                            CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0,
                                                            nullptr, nullptr, &code));
  RETURN_IF_ERROR(Check(code, "clEnqueueMapBuffer"));
  auto offset = offsets.begin();
  for (std::vector<Transfer>* transfers : {&inputs_, &outputs_}) {
    for (Transfer& transfer : *transfers) {
      if (transfer.maps) {
        transfer.RenewSpare();
      } else {
        transfer.staged = staged_ + *offset++;
      }
    }
  }
  return absl::OkStatus();
}

void Staging::AfterRun() {
  for (Transfer& input : inputs_) {
    if (input.maps && input.copies) input.RenewSpare();
  }
}

void Staging::Transfer::RenewSpare() {
  spare = std::make_unique_for_overwrite<std::byte[]>(range.bytes);
  staged = spare.get();
}

void Staging::EnqueueEnd(cl_command_queue queue) {
  for (std::vector<Transfer>* transfers : {&inputs_, &outputs_}) {
    for (Transfer& transfer : *transfers) Unmap(queue, transfer).IgnoreError();
  }
  if (staged_ != nullptr)
    api_.clEnqueueUnmapMemObject(queue, buffer_.get(), staged_, 0, nullptr, nullptr);
}

void Staging::Leak() {
  std::ignore = buffer_.release();
  for (Transfer& input : inputs_) std::ignore = input.spare.release();
}

absl::Status Staging::EnqueueBeforeLaunches(cl_command_queue queue) {
  for (Transfer& output : outputs_) RETURN_IF_ERROR(Unmap(queue, output));
  // No command may use a buffer while any of it is mapped, so the copies come last.
  for (Transfer& input : inputs_) {
    input.copies = input.mapped == nullptr;
    RETURN_IF_ERROR(Unmap(queue, input));
  }
  for (const Transfer& input : inputs_) {
    if (!input.copies) continue;
    RETURN_IF_ERROR(
        Check(api_.clEnqueueWriteBuffer(queue, input.memory(), CL_FALSE, input.range.offset,
                                        input.range.bytes, input.staged, 0, nullptr, nullptr),
              "clEnqueueWriteBuffer"));
  }
  return absl::OkStatus();
}

absl::Status Staging::EnqueueAfterLaunches(cl_command_queue queue) {
  for (const Transfer& output : outputs_) {
    if (output.maps) continue;
    RETURN_IF_ERROR(
        Check(api_.clEnqueueReadBuffer(queue, output.memory(), CL_FALSE, output.range.offset,
                                       output.range.bytes, output.staged, 0, nullptr, nullptr),
              "clEnqueueReadBuffer"));
  }
  for (Transfer& output : outputs_) RETURN_IF_ERROR(Map(queue, CL_MAP_READ, output));
  for (Transfer& input : inputs_) RETURN_IF_ERROR(Map(queue, CL_MAP_WRITE, input));
  return absl::OkStatus();
}

absl::Status Staging::Map(cl_command_queue queue, cl_map_flags flags, Transfer& transfer) const {
  if (!transfer.maps) return absl::OkStatus();
  cl_int code = CL_SUCCESS;
  transfer.mapped = static_cast<std::byte*>(
      api_.clEnqueueMapBuffer(queue, transfer.memory(), CL_FALSE, flags, transfer.range.offset,
                              transfer.range.bytes, 0, nullptr, nullptr, &code));
  return Check(code, "clEnqueueMapBuffer");
}

absl::Status Staging::Unmap(cl_command_queue queue, Transfer& transfer) const {
  if (transfer.mapped == nullptr) return absl::OkStatus();
  RETURN_IF_ERROR(Check(
      api_.clEnqueueUnmapMemObject(queue, transfer.memory(), transfer.mapped, 0, nullptr, nullptr),
      "clEnqueueUnmapMemObject"));
  transfer.mapped = nullptr;
  return absl::OkStatus();
}

}  // namespace litegpu::cl
