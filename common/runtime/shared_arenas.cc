#include "common/runtime/shared_arenas.h"

#include <algorithm>

namespace litegpu {

void SharedArenas::Lease::End::operator()(Arena* arena) const {
  const std::lock_guard lock(*mutex);
  arena->in_use = false;
}

SharedArenas::Client::~Client() {
  const std::lock_guard lock(arenas_.mutex_);
  Leave();
}

absl::StatusOr<SharedArenas::Lease> SharedArenas::Client::Acquire() {
  Lease lease;
  if (bytes_ == 0) return lease;
  const std::lock_guard lock(arenas_.mutex_);
  if (arena_ == nullptr || arena_->in_use) Move();
  Arena& arena = *arena_;
  // It also shrinks, once the plan that made it large has gone.
  const int64_t most = *arena.needs.rbegin();
  if (arena.bytes < bytes_ || arena.bytes > 2 * most) {
    arena.buffer = nullptr;
    arena.bytes = 0;
    ASSIGN_OR_RETURN(arena.buffer, arenas_.device_.Allocate(most, {}));
    arena.bytes = most;
  }
  arena.in_use = true;
  arena.last_user = std::this_thread::get_id();
  lease.arena_ = {&arena, {&arenas_.mutex_}};
  return lease;
}

// After meeting one other thread, a plan avoids them all: each move costs a new recording.
void SharedArenas::Client::Move() {
  std::list<Arena>& all = arenas_.arenas_;
  auto found = std::ranges::find_if(all, [](const Arena& arena) {
    return !arena.in_use && arena.last_user == std::this_thread::get_id();
  });
  if (found == all.end() && arena_ == nullptr)
    found = std::ranges::find(all, false, &Arena::in_use);
  Arena& next = found != all.end() ? *found : all.emplace_back();
  next.needs.insert(bytes_);
  Leave();
  arena_ = &next;
}

void SharedArenas::Client::Leave() {
  if (arena_ == nullptr) return;
  arena_->needs.erase(arena_->needs.find(bytes_));
  arenas_.arenas_.remove_if([](const Arena& arena) { return arena.needs.empty(); });
}

int64_t SharedArenas::bytes() {
  const std::lock_guard lock(mutex_);
  int64_t bytes = 0;
  for (const Arena& arena : arenas_) bytes += arena.bytes;
  return bytes;
}

}  // namespace litegpu
