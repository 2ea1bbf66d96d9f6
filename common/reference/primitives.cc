#include "common/reference/primitives.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "common/base/overloaded.h"
#include "common/reference/arithmetic.h"
#include "common/reference/suppression.h"

namespace litegpu::reference {

namespace {

// Calls `visit` with each coordinate of `shape`, in row-major order.
template <typename Coordinate, typename Visitor>
void ForEach(const Coordinate& shape, const Visitor& visit) {
  if (std::ranges::count(shape, 0) > 0) return;
  Coordinate at = shape;
  std::ranges::fill(at, 0);
  while (true) {
    visit(at);
    auto axis = std::ssize(shape) - 1;
    while (axis >= 0 && ++at[axis] == shape[axis]) at[axis--] = 0;
    if (axis < 0) return;
  }
}

template <typename Coordinate>
int64_t IndexOf(const Coordinate& at, const Coordinate& shape) {
  int64_t index = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) index = index * shape[axis] + at[axis];
  return index;
}

int64_t Volume(const Spatial& size) { return size[0] * size[1] * size[2]; }

// Where a position outside an axis reads, if the padding mirrors.
int64_t Mirrored(int64_t position, int64_t size, PadMode mode) {
  if (mode == PadMode::kConstant) return position;
  const int64_t repeated = mode == PadMode::kSymmetric ? 1 : 0;
  if (position < 0) return -position - repeated;
  return position < size ? position : 2 * size - 2 + repeated - position;
}

// The input pixel under a tap, unless it lies in the padding.
std::optional<int64_t> PixelUnder(const Window& window, const Spatial& output, const Spatial& tap) {
  Spatial at;
  for (int i = 0; i < kSpatialAxes; ++i) {
    const WindowAxis& axis = window.axes[i];
    at[i] = Mirrored(output[i] * axis.stride + tap[i] * axis.dilation - axis.before, axis.input,
                     window.mode);
    if (at[i] < 0 || at[i] >= axis.input) return std::nullopt;
  }
  return IndexOf(at, window.Each(&WindowAxis::input));
}

class Accumulator {
 public:
  Accumulator(Combine combine, Arithmetic type)
      : combine_(combine), type_(type), value_(Identity(combine, type)) {}

  void Add(const Number& element, int64_t position = 0) {
    if (combine_ == Combine::kLast) {
      value_ = element;
      return;
    }
    if (combine_ == Combine::kSum || combine_ == Combine::kProduct) {
      value_ = Calculate(combine_ == Combine::kSum ? Opcode::kAdd : Opcode::kMul, type_, type_,
                         value_, element);
      return;
    }
    const bool minimum = combine_ == Combine::kMin || combine_ == Combine::kArgMin;
    if (minimum ? Less(element, value_) : Less(value_, element)) {
      value_ = element;
      position_ = position;
    }
  }
  Number result() const { return GivesPosition(combine_) ? NumberOfInteger(position_) : value_; }

 private:
  bool Less(const Number& a, const Number& b) const {
    return Calculate(Opcode::kLess, type_, Arithmetic::kInt, a, b).integer != 0;
  }

  Combine combine_;
  Arithmetic type_;
  Number value_;
  int64_t position_ = 0;
};

class Runner {
 public:
  Runner(Arithmetic type, const std::vector<Array>& inputs)
      : type_(type), inputs_(inputs), x_(inputs[0]) {}

  // RunOp handles Map, Gather, and the primitives that have formulas between their steps.
  template <typename Other>
  Array operator()(const Other&) const {
    return {};
  }

  Array operator()(const MatMul& p) const {
    Array out;
    ForEach(Dims{p.batch, p.rows, p.cols}, [&](const Dims& at) {
      Number sum;
      for (int64_t k = 0; k < p.depth; ++k) {
        AddProduct(sum, x_[(at[0] * p.rows + at[1]) * p.depth + k],
                   inputs_[1][(at[0] * p.depth + k) * p.cols + at[2]]);
      }
      out.push_back(sum);
    });
    return out;
  }

  Array operator()(const Convolution& p) const {
    const int64_t group_inputs = p.in_channels / p.groups;
    const int64_t group_outputs = p.out_channels / p.groups;
    const Spatial filter = p.window.Each(&WindowAxis::filter);
    Array out;
    for (int64_t image = 0; image < p.batch; ++image) {
      ForEach(p.window.Each(&WindowAxis::output), [&](const Spatial& output) {
        Array sums(p.out_channels);
        ForEach(filter, [&](const Spatial& tap) {
          const std::optional<int64_t> pixel = PixelUnder(p.window, output, tap);
          if (!pixel) return;
          const Number* input = &x_[(image * p.window.input_pixels() + *pixel) * p.in_channels];
          const Number* weights = &inputs_[1][IndexOf(tap, filter) * group_inputs * p.out_channels];
          for (int64_t o = 0; o < p.out_channels; ++o) {
            const Number* group = input + o / group_outputs * group_inputs;
            for (int64_t i = 0; i < group_inputs; ++i)
              AddProduct(sums[o], group[i], weights[i * p.out_channels + o]);
          }
        });
        out.insert(out.end(), sums.begin(), sums.end());
      });
    }
    return out;
  }

  Array operator()(const Pool& p) const {
    const Spatial filter = p.window.Each(&WindowAxis::filter);
    Array out;
    for (int64_t image = 0; image < p.batch; ++image) {
      ForEach(p.window.Each(&WindowAxis::output), [&](const Spatial& output) {
        for (int64_t channel = 0; channel < p.channels; ++channel) {
          Accumulator pooled(p.combine, type_);
          ForEach(filter, [&](const Spatial& tap) {
            if (const std::optional<int64_t> pixel = PixelUnder(p.window, output, tap)) {
              pooled.Add(x_[(image * p.window.input_pixels() + *pixel) * p.channels + channel],
                         IndexOf(tap, filter));
            }
          });
          out.push_back(pooled.result());
        }
      });
    }
    return out;
  }

  Array operator()(const Resample& p) const {
    Array out;
    for (int64_t item = 0; item < p.batch; ++item) {
      ForEach(p.output, [&](const Spatial& output) {
        Array sums(p.channels);
        ForEach(p.taps, [&](const Spatial& tap) {
          Spatial at;
          Number weight = NumberOf(1);
          int64_t table = item * p.TableSize();
          for (int i = 0; i < kSpatialAxes; ++i) {
            const int64_t entry = table + output[i] * p.taps[i] + tap[i];
            at[i] = std::clamp<int64_t>(inputs_[1][entry].integer, 0, p.input[i] - 1);
            weight = Calculate(Opcode::kMul, type_, type_, weight, inputs_[2][entry]);
            table += p.output[i] * p.taps[i];
          }
          const Number* pixel =
              &x_[(item % p.image_batch * Volume(p.input) + IndexOf(at, p.input)) * p.channels];
          for (int64_t c = 0; c < p.channels; ++c) {
            if (Volume(p.taps) == 1) {
              sums[c] = pixel[c];
            } else {
              AddProduct(sums[c], weight, pixel[c]);
            }
          }
        });
        out.insert(out.end(), sums.begin(), sums.end());
      });
    }
    return out;
  }

  Array operator()(const Pad& p) const {
    Array out;
    ForEach(*PadShape(p.shape, p.amounts), [&](const Dims& output) {
      Dims at(output.size());
      bool inside = true;
      for (size_t axis = 0; axis < at.size(); ++axis) {
        const int64_t size = p.shape[axis];
        const int64_t step = p.amounts[axis].between + 1;
        const int64_t position = Mirrored(output[axis] - p.amounts[axis].before, size, p.mode);
        inside = inside && position >= 0 && position % step == 0 && position / step < size;
        at[axis] = position / step;
      }
      out.push_back(inside ? x_[IndexOf(at, p.shape)] : inputs_[1][0]);
    });
    return out;
  }

  Array operator()(const Reduce& p) const {
    Array out;
    ForEach(Dims{p.outer, p.inner}, [&](const Dims& at) {
      Accumulator reduced(p.combine, type_);
      for (int64_t i = 0; i < p.length; ++i)
        reduced.Add(x_[(at[0] * p.length + i) * p.inner + at[1]], i);
      out.push_back(reduced.result());
    });
    return out;
  }

  Array operator()(const Normalize& p) const {
    Array out = x_;
    for (int64_t index = 0; index < p.rows; ++index) {
      const std::span<Number> row(&out[index * p.cols], p.cols);
      double sum = 0;
      if (p.norm == Norm::kL2) {
        for (const Number& x : row) sum += x.real * x.real;
        for (Number& x : row) x.real /= std::max<double>(std::sqrt(sum), p.parameter);
        continue;
      }
      const double largest = std::ranges::max(row, {}, &Number::real).real;
      for (Number& x : row) x.real = (x.real - largest) * p.parameter;
      for (const Number& x : row) sum += std::exp(x.real);
      for (Number& x : row)
        x.real = p.norm == Norm::kSoftmax ? std::exp(x.real) / sum : x.real - std::log(sum);
    }
    return out;
  }

  Array operator()(const Scan& p) const {
    Array out(x_.size());
    ForEach(Dims{p.outer, p.inner}, [&](const Dims& at) {
      Accumulator sum(Combine::kSum, type_);
      for (int64_t i = 0; i < p.length; ++i) {
        const int64_t index = (at[0] * p.length + i) * p.inner + at[1];
        const Number before = sum.result();
        sum.Add(x_[index]);
        out[index] = p.exclusive ? before : sum.result();
      }
    });
    return out;
  }

  Array operator()(const TopK& p) const {
    Array out;
    for (int64_t index = 0; index < p.rows; ++index) {
      const Number* row = &x_[index * p.length];
      Dims order = Iota(p.length);
      if (p.heap_ties) {
        std::partial_sort(order.begin(), order.begin() + p.k, order.end(),
                          [&](int64_t a, int64_t b) { return row[a].real > row[b].real; });
      } else {
        std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
          if (type_ != Arithmetic::kFloat) return row[a].integer > row[b].integer;
          return std::isnan(row[b].real) ? !std::isnan(row[a].real) : row[a].real > row[b].real;
        });
      }
      for (int64_t i = 0; i < p.k; ++i) out.push_back(NumberOfInteger(order[i]));
    }
    return out;
  }

  Array operator()(const Suppress& p) const { return RunSuppress(p, inputs_); }

  Array operator()(const Scatter& p) const {
    Array out = x_;
    ForEach(Dims{p.count, p.inner}, [&](const Dims& at) {
      const int64_t row = inputs_[1][at[0]].integer;
      if (row < 0 || row >= p.length) return;
      Accumulator combined(p.combine, type_);
      combined.Add(out[row * p.inner + at[1]]);
      combined.Add(inputs_[2][at[0] * p.inner + at[1]]);
      out[row * p.inner + at[1]] = combined.result();
    });
    return out;
  }

  Array operator()(const DeltaRule& p) const {
    using enum DeltaRule::Input;
    Array out(p.batch * (p.steps + p.depth) * p.cols);
    ForEach(Dims{p.batch, p.cols}, [&](const Dims& at) {
      const auto row = [&](int64_t index) -> double& {
        return out[(at[0] * (p.steps + p.depth) + index) * p.cols + at[1]].real;
      };
      for (int64_t k = 0; k < p.depth; ++k)
        row(p.steps + k) = inputs_[kState][(at[0] * p.depth + k) * p.cols + at[1]].real;
      for (int64_t step = 0; step < p.steps; ++step) {
        const int64_t token = at[0] * p.steps + step;
        const Number* key = &inputs_[kKeys][token * p.depth];
        double error = x_[token * p.cols + at[1]].real;
        for (int64_t k = 0; k < p.depth; ++k) {
          row(p.steps + k) *= inputs_[kDecays][token].real;
          error -= key[k].real * row(p.steps + k);
        }
        for (int64_t k = 0; k < p.depth; ++k) {
          row(p.steps + k) += key[k].real * error * inputs_[kBetas][token].real;
          row(step) += inputs_[kQueries][token * p.depth + k].real * row(p.steps + k);
        }
      }
    });
    return out;
  }

 private:
  void AddProduct(Number& sum, const Number& a, const Number& b) const {
    if (type_ == Arithmetic::kFloat) {
      sum.real += a.real * b.real;
      // The host's sum is float32, which does not come back from an overflow.
      if (std::abs(sum.real) > std::numeric_limits<float>::max())
        sum.real *= std::numeric_limits<double>::infinity();
    } else {
      sum = Calculate(Opcode::kAdd, type_, type_, sum, Calculate(Opcode::kMul, type_, type_, a, b));
    }
  }

  Arithmetic type_;
  const std::vector<Array>& inputs_;
  const Array& x_;
};

}  // namespace

Dims InputCounts(const Primitive& primitive) {
  return std::visit(
      Overloaded{
          [](const auto&) { return Dims{}; },
          [](const MatMul& p) {
            return Dims{p.batch * p.rows * p.depth, p.batch * p.depth * p.cols};
          },
          [](const Convolution& p) {
            return Dims{p.batch * p.window.input_pixels() * p.in_channels,
                        p.window.taps() * p.in_channels / p.groups * p.out_channels};
          },
          [](const Pool& p) { return Dims{p.batch * p.window.input_pixels() * p.channels}; },
          [](const Resample& p) {
            return Dims{p.image_batch * Volume(p.input) * p.channels, p.batch * p.TableSize(),
                        p.batch * p.TableSize()};
          },
          [](const Pad& p) { return Dims{ElementCount(p.shape), 1}; },
          [](const Reduce& p) { return Dims{p.outer * p.length * p.inner}; },
          [](const Normalize& p) { return Dims{p.rows * p.cols}; },
          [](const Scan& p) { return Dims{p.outer * p.length * p.inner}; },
          [](const TopK& p) { return Dims{p.rows * p.length}; },
          [](const Suppress& p) {
            return Dims{p.rows / p.sharing * p.length * 4, p.rows * p.length, 1, 1, 1};
          },
          [](const DeltaRule& p) {
            const int64_t tokens = p.batch * p.steps;
            return Dims{tokens * p.cols, tokens * p.depth, tokens * p.depth,
                        tokens,          tokens,           p.batch * p.depth * p.cols};
          },
          [](const Scatter& p) { return Dims{p.length * p.inner, p.count, p.count * p.inner}; },
      },
      primitive);
}

Array RunPrimitive(const Primitive& primitive, Arithmetic type, const std::vector<Array>& inputs) {
  return std::visit(Runner(type, inputs), primitive);
}

}  // namespace litegpu::reference
