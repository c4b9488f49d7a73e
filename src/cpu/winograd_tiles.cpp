#include "cpu/winograd_tiles.h"

#include <algorithm>

#include "cpu/convolution.h"
#include "cpu/gemm_blocks.h"

namespace trefoil::cpu {
namespace {

/// Sums are floats or int32s.
constexpr size_t kSumSize = 4;

size_t tiles_of(const ConvolutionPlan& plan) {
  return static_cast<size_t>(plan.batch) * divide_up(plan.y.output, WinogradTiles::kTile) *
         divide_up(plan.x.output, WinogradTiles::kTile);
}

// As many as keep a block in L2, but enough to be worth fetching the weights for.
size_t block_tiles_of(const CpuDevice& device, const simd::GemmKernel& kernel, const ConvolutionPlan& plan) {
  constexpr size_t kBlockBytes = 256 << 10;
  constexpr size_t kLeastTiles = 24;
  const size_t tile_bytes =
      WinogradTiles::kPoints * (kernel.operand_size * plan.group_inputs + kSumSize * plan.group_outputs);
  const size_t blocks =
      round_up(divide_up(tiles_of(plan), std::max(kBlockBytes / tile_bytes, kLeastTiles)), device.workers());
  return round_up(divide_up(tiles_of(plan), blocks), kernel.rows);
}

/// The square of pixels from a corner on, with `outside` for those beyond the image.
template <std::int32_t kSide, class Pointer, class Corner>
void point_at_square(Pointer images, Size2D size, size_t pixel_bytes, Corner corner, Pointer outside, Pointer* table) {
  const bool is_inside =
      corner.y >= 0 && corner.x >= 0 && corner.y + kSide <= size.height && corner.x + kSide <= size.width;
  for (std::int32_t y = corner.y; y < corner.y + kSide; ++y, table += kSide) {
    const size_t start = (corner.image * size.height + y) * size.width + corner.x;
    if (is_inside) {
      for (std::int32_t i = 0; i < kSide; ++i) table[i] = images + (start + i) * pixel_bytes;
      continue;
    }
    for (std::int32_t i = 0; i < kSide; ++i) {
      const bool exists = y >= 0 && y < size.height && corner.x + i >= 0 && corner.x + i < size.width;
      table[i] = exists ? images + (start + i) * pixel_bytes : outside;
    }
  }
}

}  // namespace

bool WinogradTiles::suits(const simd::GemmKernel& kernel, const ConvolutionPlan& plan) {
  const auto is_plain = [](const WindowAxis& axis) { return axis.size == 3 && axis.stride == 1 && axis.dilation == 1; };
  const double packed_bytes = static_cast<double>(round_up<size_t>(plan.group_outputs, kernel.columns)) * kPoints *
                              (plan.group_inputs * 4.0 + kAlignment);
  return packed_bytes < kTooLarge && plan.method != op::Convolution::Method::Direct && !plan.transposed &&
         plan.groups == 1 && is_plain(plan.y) && is_plain(plan.x) && plan.group_inputs % kernel.step == 0;
}

// There are four times as many weights, and each block reads them all: few tiles of many channels gain nothing.
double WinogradTiles::cycles(const CpuDevice& device, const simd::GemmKernel& kernel, const ConvolutionPlan& plan,
                             double cycles_per_input, double cycles_per_output) {
  constexpr double kCyclesPerByteFetched = 0.1;
  constexpr double kCyclesPerWeightPacked = 2;
  const size_t tiles = tiles_of(plan);
  const auto fetches =
      static_cast<double>(divide_up(tiles, block_tiles_of(device, kernel, plan)) * kernel.operand_size);
  const size_t columns = round_up<size_t>(plan.group_outputs, kernel.columns);
  return kPoints * gemm_cycles(device, kernel, tiles, columns, plan.group_inputs) +
         static_cast<double>(tiles) * (plan.group_inputs * cycles_per_input + plan.group_outputs * cycles_per_output) +
         1.0 * kPoints * plan.group_inputs * plan.group_outputs *
             (fetches * kCyclesPerByteFetched + (plan.constant_weights ? 0 : kCyclesPerWeightPacked));
}

WinogradTiles::WinogradTiles(const std::string& name, const CpuDevice& device, const simd::GemmKernel& kernel,
                             simd::WinogradInput transform_input, size_t header, const ConvolutionPlan& plan)
    : WeightedKernel(name, device, plan),
      kernel_(kernel),
      inputs_(plan.group_inputs),
      outputs_(plan.group_outputs),
      panels_(divide_up(outputs_, kernel.columns)),
      transform_input_(transform_input),
      header_(round_up(header, kAlignment)),
      panel_header_(header_bytes(kernel.columns, kernel.requantizer)),
      panel_bytes_(round_up(panel_header_ + inputs_ * kernel.columns * kernel.operand_size, kAlignment)),
      block_tiles_(block_tiles_of(device, kernel, plan)),
      patch_bytes_(inputs_ * kernel.operand_size),
      product_bytes_(panels_ * kernel.columns * kSumSize),
      patch_stride_(in_odd_lines(block_tiles_ * patch_bytes_)),
      padding_(std::max(inputs_, outputs_) * size_, static_cast<std::byte>(size_ == 1 ? plan.input.zero_point : 0)) {
  product_stride_ = in_odd_lines(block_tiles_ * product_bytes_);
  patches_ = {layout_, device, std::uint64_t{kPoints} * patch_stride_};
  products_ = {layout_, device, std::uint64_t{kPoints} * product_stride_};
  pointers_ = {layout_, device, 2 * block_tiles_ * sizeof(void*)};
  discarded_ = {layout_, device, outputs_ * size_};
  packed_bytes_ = header_ + kPoints * panels_ * panel_bytes_ + simd::kPanelSlack;
  output_stride_ = outputs_ * size_;
}

WinogradTiles::Tile WinogradTiles::tile_at(size_t index) const {
  const size_t across = divide_up(plan_.x.output, kTile);
  const size_t down = divide_up(plan_.y.output, kTile);
  return {index / across / down, static_cast<std::int32_t>(index / across % down) * kTile,
          static_cast<std::int32_t>(index % across) * kTile};
}

void WinogradTiles::point_at_patch(const Arguments& arguments, Tile tile, const std::byte** pixels) const {
  point_at_square<kPatch, const std::byte*>(arguments.input(0).as(), {plan_.y.input, plan_.x.input}, inputs_ * size_,
                                            Tile{tile.image, tile.y - plan_.y.padding, tile.x - plan_.x.padding},
                                            padding_.data(), pixels);
}

void WinogradTiles::point_at_addends(const Arguments& arguments, Tile tile, const std::byte** pixels) const {
  point_at_square<kTile, const std::byte*>(arguments.input(plan_.addend_input).as(), {plan_.y.output, plan_.x.output},
                                           outputs_ * size_, tile, padding_.data(), pixels);
}

void WinogradTiles::multiply(const Arguments& arguments, const std::byte* packed, size_t count, size_t worker) const {
  const auto** rows = pointers_.of<const std::byte*>(arguments, worker);
  auto** results = pointers_.of<std::byte*>(arguments, worker) + block_tiles_;
  const size_t pointers = block_tiles_, patch_stride = patch_stride_, product_stride = product_stride_;
  for (size_t i = 0; i < pointers; ++i) {
    rows[i] = patches_.of(arguments, worker) + std::min(i, count - 1) * patch_bytes_;
    results[i] = products_.of(arguments, worker) + std::min(i, count - 1) * product_bytes_;
  }
  const std::byte* fetch_until =
      are_weights_far(packed_bytes_, /*is_first_block=*/false) ? packed + packed_bytes_ : nullptr;
  const simd::Epilogue plain{{}, false, false, false};
  for (size_t point = 0; point < kPoints; ++point) {
    kernel_.run({rows, results, count, 1, inputs_ / kernel_.step, packed + panel_offset(point, 0) - panel_header_,
                 panel_bytes_, panels_ * kernel_.columns, nullptr, nullptr, 0, plain, fetch_until});
    for (size_t i = 0; i < pointers; ++i) {
      rows[i] += patch_stride;
      results[i] += product_stride;
    }
  }
}

void WinogradTiles::run_block(const Arguments& arguments, const std::byte* packed, size_t first, size_t count,
                              size_t worker) const {
  for (size_t i = 0; i < count; ++i) {
    const std::byte* pixels[kPoints];
    point_at_patch(arguments, tile_at(first + i), pixels);
    transform_input_(pixels, inputs_, patches_.of(arguments, worker) + i * patch_bytes_, patch_stride_);
  }
  multiply(arguments, packed, count, worker);
  for (size_t i = 0; i < count; ++i) {
    const Tile tile = tile_at(first + i);
    std::byte* outputs[kPixels];
    point_at_square<kTile>(arguments.output(0).as(), {plan_.y.output, plan_.x.output}, output_stride_, tile,
                           discarded_.of(arguments, worker), outputs);
    transform_output(arguments, packed, tile, products_.of(arguments, worker) + i * product_bytes_, outputs);
  }
}

void WinogradTiles::compute(const Arguments& arguments, const std::byte* packed) const {
  const size_t tiles = tiles_of(plan_);
  const double block_cycles = static_cast<double>(kPoints * block_tiles_ * inputs_ * outputs_) / kernel_.macs_per_cycle;
  device_.for_ranges(divide_up(tiles, block_tiles_), block_cycles, [&](size_t first, size_t last, size_t worker) {
    for (size_t tile = first * block_tiles_; tile < last * block_tiles_; tile += block_tiles_) {
      run_block(arguments, packed, tile, std::min(block_tiles_, tiles - tile), worker);
    }
  });
}

}  // namespace trefoil::cpu
