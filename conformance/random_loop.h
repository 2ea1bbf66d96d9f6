#ifndef LITEGPU_CONFORMANCE_RANDOM_LOOP_H_
#define LITEGPU_CONFORMANCE_RANDOM_LOOP_H_

#include <cstdint>
#include <string>

namespace litegpu::conformance {

// The text of a case that is one WHILE, with random work, loops and branches within. It computes on
// integers, so the results are exact however many iterations there are.
std::string RandomLoop(uint64_t seed);

}  // namespace litegpu::conformance

#endif  // LITEGPU_CONFORMANCE_RANDOM_LOOP_H_
