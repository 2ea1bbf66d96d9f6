#ifndef LITEGPU_COMMON_RUNTIME_SHARED_ARENAS_H_
#define LITEGPU_COMMON_RUNTIME_SHARED_ARENAS_H_

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <tuple>

#include "common/device/device.h"

namespace litegpu {

// Device memory for intermediate tensors, which plans take turns in. A plan that finds its arena in
// use moves to another for good, so threads never wait for each other. Thread-safe.
class SharedArenas {
  struct Arena;

 public:
  // The sole use of an arena, whose contents last no longer than this.
  class Lease {
   public:
    // Null for a plan that needs no memory. It may be another one at each lease.
    std::shared_ptr<const Buffer> buffer() const { return arena_ ? arena_->buffer : nullptr; }
    // The lease never ends, as a device that has stopped answering may yet write there.
    void Abandon() { std::ignore = arena_.release(); }

   private:
    friend class SharedArenas;
    struct End {
      void operator()(Arena* arena) const;
      std::mutex* mutex;
    };

    std::unique_ptr<Arena, End> arena_;
  };

  // One plan's claim. It must outlive its turns, and is used by one thread at a time.
  class Client {
   public:
    Client(SharedArenas& arenas, int64_t bytes) : arenas_(arenas), bytes_(bytes) {}
    Client(const Client&) = delete;
    Client& operator=(const Client&) = delete;
    ~Client();

    absl::StatusOr<Lease> Acquire();

   private:
    void Move();
    void Leave();

    SharedArenas& arenas_;
    int64_t bytes_;
    Arena* arena_ = nullptr;
  };

  explicit SharedArenas(Device& device) : device_(device) {}

  // Of all arenas together.
  int64_t bytes();

 private:
  struct Arena {
    std::shared_ptr<const Buffer> buffer;
    int64_t bytes = 0;
    std::multiset<int64_t> needs;  // Of its tenants.
    bool in_use = false;
    std::thread::id last_user;
  };

  Device& device_;
  std::mutex mutex_;
  std::list<Arena> arenas_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_RUNTIME_SHARED_ARENAS_H_
