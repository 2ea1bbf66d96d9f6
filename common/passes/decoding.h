// Passes for the steps of a language model that make one token. passes.h's rules hold for them.

#ifndef LITEGPU_COMMON_PASSES_DECODING_H_
#define LITEGPU_COMMON_PASSES_DECODING_H_

#include <cstdint>

#include "common/graph/graph.h"

namespace litegpu {

// The most heads that share their keys in common models.
inline constexpr int64_t kMostDecodingQueries = 8;

// Whether few queries meet many keys, so that reading the keys and values is all the cost.
inline bool IsDecoding(const Attention& attention) {
  constexpr int64_t kLeastKeys = 32;
  return attention.scores.rows <= kMostDecodingQueries && attention.scores.cols >= kLeastKeys;
}

// Where two Maps each compute half of every row from the same tensors, as in a rotary embedding,
// makes them one that selects, and can then join its reader. Each element keeps its formula.
// Tells whether it found any.
bool JoinHalves(Graph& graph, int max_bindings);

// Of small Maps with the same formula on the same elements, keeps the first: each layer may
// compute the mask and the angles anew.
void ShareRepeatedMaps(Graph& graph);

// Has a decoding Attention read its keys and values where they lie, and compute its queries as it
// loads them, as a cache update then does its rows. The formulas and their elements stay the same.
void FuseDecodingInputs(Graph& graph, int max_bindings);

// Lets an Attention skip masked keys, where its keys and values are caches that have just been
// updated, or copies of such. Guards watch that the caches are in range, so a skipped share is
// exactly 0 times a number.
void AllowSkipping(Graph& graph);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_PASSES_DECODING_H_
