// Scheduling for the micro-kernels of kernels/low_bit.h.
//
// Where the input may not be quantised, the same kernels still serve. A row is split into three int8 *parts*, each of
// which holds what the one before has rounded away. Together they have 24 bits of the largest input in each chunk.
// That suits a few rows, which wait for memory. low_bit_expansion.h takes over for more.
//
// A model of halves gets two parts, which have 16 bits of that largest input.
#include "cpu/low_bit_dense.h"

#include <algorithm>
#include <utility>

#include "cpu/cpu.h"
#include "cpu/kernels/basics.h"
#include "cpu/low_bit_expansion.h"
#include "cpu/low_bit_panels.h"
#include "ops/general.h"
#include "reference/reference.h"

namespace trefoil::cpu {
namespace {

using simd::kChunk;
using simd::QuantizedChunk;

constexpr size_t kMostParts = 3;

// A single row of 4-bit weights waits for memory. Some kernels can multiply a second part meanwhile, which takes nearly
// all the rounding error out of a decoding step.
size_t parts_for(const LowBitDensePlan& plan, const simd::LowBitKernel& kernel) {
  if (plan.precision == InputPrecision::Float) return kMostParts;
  if (plan.precision == InputPrecision::Half) return 2;
  return plan.rows == 1 && plan.bits == 4 && kernel.outruns_memory ? 2 : 1;
}

class LowBitDenseKernel final : public PackedLowBitKernel {
 public:
  LowBitDenseKernel(const std::string& name, const CpuDevice& device, const simd::LowBitKernel& kernel,
                    const LowBitDensePlan& plan)
      : PackedLowBitKernel(name, device, kernel, plan),
        parts_(parts_for(plan, kernel)),
        tile_rows_(tile_rows_for(plan.rows * parts_)),
        band_rows_(std::min(std::clamp<size_t>(kBandBytes / sizeof(QuantizedChunk) / chunks_ / parts_ / kernel.rows, 1,
                                               256 / kernel.rows) *
                                kernel.rows,
                            static_cast<size_t>(plan.rows))) {
    // A kernel may start to load the row after a tile's last, so there is one chunk to spare.
    inputs_ =
        layout_.add((std::uint64_t{chunks_} * round_up(parts_ * plan.rows, tile_rows_) + 1) * sizeof(QuantizedChunk));
    tiles_ = Scratch(layout_, device, band_rows_ * parts_ * kernel.columns * sizeof(float));
  }

 private:
  /// A band of quantised rows meets every panel, and so should stay in the second-level cache.
  static constexpr size_t kBandBytes = 192 << 10;

  void compute(const Arguments& arguments, const std::byte* packed) const override {
    auto* inputs = (arguments.temporary + inputs_).as<QuantizedChunk>();
    const float* input = arguments.input(0).as<float>();
    const size_t rows = plan_.rows;
    device_.for_ranges(divide_up(rows, tile_rows_), 25.0 * static_cast<double>(chunks_ * parts_ * tile_rows_),
                       [&](size_t first, size_t last, size_t /*worker*/) {
                         for (size_t row = first * tile_rows_; row < last * tile_rows_; row += tile_rows_) {
                           quantize_tiles(header_of(packed), input, row, std::min(row + tile_rows_, rows), inputs);
                         }
                       });

    // A single row waits for memory, which costs about as much as two more rows would.
    const double cycles = 8.0 * static_cast<double>(chunks_ * (band_rows_ * parts_ + 2));
    float* output = arguments.output(0).as<float>();
    const size_t bands = divide_up<size_t>(plan_.rows, band_rows_);
    device_.for_ranges(bands * panels_, cycles, [&](size_t first, size_t last, size_t worker) {
      float* tile = tiles_.of<float>(arguments, worker);
      for (size_t band = first / panels_; band * panels_ < last; ++band) {
        const size_t end = std::min(last - band * panels_, panels_);
        for (size_t panel = std::max(first, band * panels_) - band * panels_; panel < end;) {
          panel += multiply(inputs, packed, band * band_rows_, panel, end, tile, output);
        }
      }
    });
  }

  size_t tile_rows_for(size_t rows) const {
    return std::min(kernel_.rows, rows <= 2 ? std::max<size_t>(rows, 1) : round_up<size_t>(rows, 4));
  }

  /// Where a part of a row has its first chunk. Parts are counted through all the rows.
  QuantizedChunk* start_of(QuantizedChunk* inputs, size_t part) const {
    return inputs + part / tile_rows_ * tile_rows_ * chunks_ + part % tile_rows_;
  }

  /// Chunks that are quantised in one call. They may come from several rows, so that short rows share its latency.
  struct Batch {
    size_t count = 0;
    QuantizedChunk* places[kMostParts][simd::kMostChunksAtOnce];
    float staged[simd::kMostChunksAtOnce * kChunk];
  };

  void quantize_batch(const Header& header, const float* from, Batch& batch) const {
    for (size_t part = 0; part < parts_; ++part, from = batch.staged) {
      kernel_for(header).quantize(
          {from, batch.count, batch.places[part], part + 1 < parts_ ? batch.staged : nullptr, header.norm_limit});
    }
    batch.count = 0;
  }

  void quantize_rows(const Header& header, const float* input, size_t first, size_t end, QuantizedChunk* inputs) const {
    // Where no chunk needs filling up with zeros, they all follow each other in the input.
    const bool is_in_place = chunks_ * kChunk == static_cast<size_t>(plan_.depth);
    Batch batch;
    const float* from = is_in_place ? input + first * plan_.depth : batch.staged;
    // The rows begin a tile. Counting through the tiles from there saves a division for each row, which may be short.
    QuantizedChunk* tile = inputs + first * parts_ * chunks_;
    for (size_t row = first, in_tile = 0; row < end; ++row) {
      QuantizedChunk* next[kMostParts];
      for (size_t part = 0; part < parts_; ++part) {
        next[part] = tile + in_tile;
        if (++in_tile == tile_rows_) tile += std::exchange(in_tile, 0) * chunks_;
      }
      for (size_t chunk = 0, count = 0; chunk < chunks_; chunk += count) {
        count = std::min(chunks_ - chunk, simd::kMostChunksAtOnce - batch.count);
        for (size_t part = 0; part < parts_; ++part) {
          // The barrier keeps a compiler from vectorising a loop that is often only two long.
          for (size_t i = 0; i < count; ++i, next[part] += tile_rows_) {
            batch.places[part][batch.count + i] = simd::optimization_barrier(next[part]);
          }
        }
        if (!is_in_place) stage(input + row * plan_.depth, chunk, count, batch.staged + batch.count * kChunk);
        batch.count += count;
        if (batch.count < simd::kMostChunksAtOnce) continue;
        quantize_batch(header, from, batch);
        if (is_in_place) from += simd::kMostChunksAtOnce * kChunk;
      }
    }
    if (batch.count > 0) quantize_batch(header, from, batch);
  }

  /// Copies `count` chunks of a row from chunk `first` on, and fills up the short ones with zeros.
  void stage(const float* row, size_t first, size_t count, float* to) const {
    for (size_t chunk = first, run = 0; chunk < first + count; chunk += run, to += run * kChunk) {
      const size_t block = chunk / chunks_per_block_, within = chunk % chunks_per_block_;
      run = std::min(first + count - chunk, chunks_per_block_ - within);
      const Depths depths = depths_of(block, within, run);
      std::fill(std::copy_n(row + depths.first, depths.count, to), to + run * kChunk, 0);
    }
  }

  /// For rows whose parts begin a tile. Spare rows at the end of the last tile are zeros.
  void quantize_tiles(const Header& header, const float* input, size_t first, size_t end,
                      QuantizedChunk* inputs) const {
    quantize_rows(header, input, first, end, inputs);
    if (kernel_.prepare == nullptr) return;
    for (size_t part = end * parts_; part % tile_rows_ != 0; ++part) {
      QuantizedChunk* const spare = start_of(inputs, part);
      for (size_t at = 0, stride = tile_rows_, last = chunks_ * stride; at < last; at += stride) spare[at] = {};
    }
    for (size_t part = first * parts_; part < end * parts_; part += tile_rows_) {
      kernel_.prepare(start_of(inputs, part), chunks_, tile_rows_);
    }
  }

  /// Returns how many panels it has done: all the whole ones if they can go straight to the output, or else one.
  size_t multiply(const QuantizedChunk* inputs, const std::byte* packed, size_t first_row, size_t panel,
                  size_t end_panel, float* tile, float* output) const {
    const size_t first_column = panel * kernel_.columns;
    const size_t columns = std::min(kernel_.columns, plan_.outputs - first_column);
    const size_t rows = std::min(band_rows_, plan_.rows - first_row);
    const float* bias = bias_at(packed, first_column);
    output += first_row * plan_.outputs + first_column;
    const bool has_short_scales = header_of(packed).has_short_scales;
    const auto stride = static_cast<size_t>(panel_bytes(has_short_scales));
    const bool adds_parts = parts_ == 2 && plan_.rows == 1 && kernel_.outruns_memory;
    const bool is_direct = (parts_ == 1 || adds_parts) && columns == kernel_.columns;
    const size_t panels = is_direct ? std::min(end_panel, plan_.outputs / kernel_.columns) - panel : 1;
    const simd::LowBitKernel& kernel = kernel_for(header_of(packed));
    kernel.multiply({inputs + first_row * parts_ * chunks_, rows * parts_, tile_rows_, panel_at(packed, panel), panels,
                     stride, blocks_, chunks_per_block_, plan_.has_zero_points, has_short_scales,
                     is_direct ? bias : nullptr, is_direct ? output : tile, is_direct ? plan_.outputs : kernel_.columns,
                     is_direct && adds_parts, is_direct && is_bounded() ? &plan_.stage : nullptr});
    for (size_t row = 0; row < rows && !is_direct; ++row, output += plan_.outputs) {
      float* sums = tile + row * parts_ * kernel_.columns;
      for (size_t part = parts_ - 1; part > 0; --part) {
        for (size_t i = 0; i < columns; ++i) sums[i + (part - 1) * kernel_.columns] += sums[i + part * kernel_.columns];
      }
      for (size_t i = 0; i < columns; ++i) output[i] = bias != nullptr ? sums[i] + bias[i] : sums[i];
      for (size_t i = 0; i < columns && is_bounded(); ++i) output[i] = plan_.stage.finish(output[i]);
    }
    return panels;
  }

  size_t parts_;
  size_t tile_rows_;
  size_t band_rows_;
  size_t inputs_;
  Scratch tiles_;
};

class PackedGatherKernel final : public Kernel {
 public:
  PackedGatherKernel(std::shared_ptr<const Kernel> dense, const GatherPlan& plan)
      : Kernel("gather_from_packed"), dense_(std::move(dense)), plan_(plan) {}

  Status run(const Arguments& arguments) const override {
    const Address indices = arguments.input(1);
    if (plan_.range != IndexRange::Unchecked && arguments.reports_bad_indices) {
      const std::optional<std::int64_t> bad = reference::find_bad_index(plan_, indices.as());
      if (bad) return ops::bad_index(*bad, plan_.length, plan_.range);
    }
    auto* to = arguments.output(0).as<std::uint8_t>();
    for (std::int32_t i = 0; i < plan_.count; ++i, to += plan_.row_bytes) {
      const std::int64_t index =
          plan_.index_type == DataType::S64 ? indices.as<std::int64_t>()[i] : indices.as<std::int32_t>()[i];
      // As in the reference, the clamp only keeps every read inside the weights.
      const auto row = std::clamp<std::int64_t>(index < 0 ? index + plan_.length : index, 0, plan_.length - 1);
      static_cast<const PackedLowBitKernel&>(*dense_).unpack_row(arguments.persistent.as(), static_cast<size_t>(row),
                                                                 to);
    }
    return {};
  }

 private:
  std::shared_ptr<const Kernel> dense_;
  GatherPlan plan_;
};

}  // namespace

// Of the candidates below, only the reference packs nothing.
bool can_gather_from(const Kernel& dense) {
  return !dense.packing().empty() && &dense.without_staging() == &dense &&
         static_cast<const PackedLowBitKernel&>(dense).keeps_whole_rows();
}

Result<KernelPointer> gather_from(std::shared_ptr<const Kernel> dense, const GatherPlan& plan) {
  return new_kernel<PackedGatherKernel>(std::move(dense), plan);
}

template <>
KernelTable<LowBitDensePlan> kernel_table(Device& device) {
  KernelTable<LowBitDensePlan> table{reference_candidate<LowBitDensePlan>()};
  const CpuDevice& cpu = CpuDevice::of(device);
  for (const simd::LowBitKernel* kernel : cpu.processor().low_bit()) {
    const double rank = kernel->is_for_in_order_cores && cpu.processor().is_in_order ? 0 : 1;
    table.push_back({kernel->name, [kernel](const LowBitDensePlan& plan) { return plan.bits == kernel->bits; },
                     [rank](const LowBitDensePlan& /*plan*/) { return rank; },
                     [kernel, &cpu](const LowBitDensePlan& plan, const std::string& name) {
                       return new_kernel<LowBitDenseKernel>(name, cpu, *kernel, plan);
                     },
                     kernel->name});
    add_expanding_candidate(table, cpu, *kernel, rank);
  }
  return table;
}

}  // namespace trefoil::cpu
