#include "opencl/gemm.h"

#include <algorithm>

#include "core/guarded.h"
#include "ops/weight_formats.h"

namespace trefoil::opencl {
namespace {

// cl_kernels/common/packing.cl imports these two, and explains them.
struct Sweep {
  // All strides that leave room for only one input pixel are alike.
  Sweep(const WindowAxis& axis, bool transposed)
      : input(axis.input),
        output(axis.output),
        size(axis.size),
        stride(transposed ? 1 : axis.stride),
        dilation(transposed ? -1 : axis.dilation),
        padding(transposed ? -axis.padding : axis.padding),
        phases(transposed ? std::min(axis.stride, saturate(1LL * axis.output + axis.padding + axis.size)) : 1) {}

  cl_int distinct_phases() const { return std::min(phases, size + 1); }

  cl_int input;
  cl_int output;
  cl_int size;
  cl_int stride;
  cl_int dilation;
  cl_int padding;
  cl_int phases;
};

struct Packing {
  cl_int groups;
  cl_int group_inputs;
  cl_int group_outputs;
  cl_int group_panels;
  cl_int tap_steps;
  cl_int panel_stride = 1;  // both in vectors
  cl_int row_stride = 1;
};

// A packed word has one weight, or four for a dot product of bytes.
bool has_bytes(const ConvolutionPlan& plan) { return weight_format(plan).sums == WeightFormat::Sums::Int32; }
std::int32_t weights_per_word(const ConvolutionPlan& plan) { return has_bytes(plan) ? 4 : 1; }

struct Layout {
  Layout(const ConvolutionPlan& plan, Tile tile)
      : y(plan.y, plan.transposed),
        x(plan.x, plan.transposed),
        packing{plan.groups, plan.group_inputs, plan.group_outputs, divide_up(plan.group_outputs, tile.channels),
                divide_up(plan.group_inputs, weights_per_word(plan))},
        panels(plan.groups * packing.group_panels),
        rows(plan.taps() * packing.tap_steps + (has_bytes(plan) ? y.distinct_phases() * x.distinct_phases() : 0)) {
    // A CPU walks down one panel at a time. A GPU's neighbouring work-items read the same row of theirs at once.
    if (tile.channels == kMostLanes) {
      packing.panel_stride = rows;
    } else {
      packing.row_stride = panels;
    }
    const std::int32_t pixels = plan.batch * y.output * x.output;
    is_one_row = plan.is_pointwise() && pixels >= tile.pixels;
    if (is_one_row) x.output = pixels;
    phase_tiles = divide_up(divide_up(x.output, x.phases), tile.pixels);
  }

  Sweep y;
  Sweep x;
  Packing packing;
  std::int32_t panels;
  std::int32_t rows;
  bool is_one_row;
  std::int32_t phase_tiles;
};

// What one load from outside the image gives.
std::vector<std::uint8_t> padding_burst(const ConvolutionPlan& plan, const Layout& layout) {
  const std::size_t bytes = layout.is_one_row ? 0 : 16;
  return std::vector<std::uint8_t>(bytes, static_cast<std::uint8_t>(plan.input.zero_point));
}

Result<Launch> make_pack(const Job& job, bool transforms_weights) {
  const ConvolutionPlan& plan = job.plan.convolution;
  const std::int32_t lanes = job.variant.tile.channels;
  const Layout layout(plan, job.variant.tile);
  ProgramSource program = typed(sources::pack, plan.input.type);
  if (transforms_weights) program.options += " -DWINOGRAD";
  const cl_int2 zero_points{{plan.input.zero_point, plan.weight_quantization.zero_point()}};
  // These steps are an average. The few items that sum a whole filter take no more than those of the product do.
  const Work work = Work({layout.rows, layout.panels * lanes}, {16, 4}).taking(transforms_weights ? 9 : 8);
  return Launch::make(job.device, program, "pack", work, layout.packing, lanes, layout.y, layout.x, plan.weight_strides,
                      zero_points);
}

ProgramSource program_of(const Job& job, const Source& source) {
  const ConvolutionPlan& plan = job.plan.convolution;
  const Variant& variant = job.variant;
  const bool has_row_sums = plan.input.type == DataType::QASYMM8 || plan.weight_quantization.zero_point() != 0;
  const std::int32_t lanes = lanes_of(variant.tile);
  ProgramSource program = with_epilogue(source, job.plan, lanes);
  program.options += join({" -DTILE=", variant.tile.pixels, " -DSLICES=", variant.tile.channels / lanes,
                           " -DMULTIPLY_BY=", static_cast<int>(variant.multiply_by), has_row_sums ? " -DROW_SUMS" : "",
                           variant.reads_image ? " -DIMAGE" : ""});
  if (variant.multiply_by == MultiplyBy::KhronosDot) program.language = "CL3.0";
  return program;
}

Result<Launch> make_cooperative_multiply(const Job& job) {
  // The work-items of one matrix multiplication stand in a square.
  constexpr std::int32_t kSide = 4;
  const ConvolutionPlan& plan = job.plan.convolution;
  const Tile tile = job.variant.tile;
  const bool is_local = job.variant.loads == Variant::Loads::Local;
  const WorkGroup group = cooperative_work_group(job.variant);
  const Packing packing = Layout(plan, tile).packing;
  const std::int32_t pixels = plan.batch * plan.y.output * plan.x.output;
  const auto width = static_cast<std::int32_t>(group.x);
  const std::int64_t blocks = std::int64_t{plan.groups} * divide_up(packing.group_panels, is_local ? width : kSide);
  const Grid grid{saturate(blocks * width), divide_up(pixels, tile.pixels * (is_local ? 1 : kSide))};
  if (grid.x == INT32_MAX) return unsupported("the layer needs more work-items than a launch can have");
  ProgramSource program = program_of(job, is_local ? sources::gemm_local : sources::gemm_mmul);
  program.options += join({" -DPOINTWISE -DGROUP_WIDTH=", group.x, " -DGROUP_HEIGHT=", group.y});
  const Work work = Work(grid, group).in_exact_groups().taking(tile_steps(tile, plan.group_inputs));
  return Launch::make(job.device, program, is_local ? "gemm_local" : "gemm_mmul", work, packing, pixels,
                      Epilogue(job.plan), factor_table(plan));
}

Result<Launch> make_multiply(const Job& job) {
  const ConvolutionPlan& plan = job.plan.convolution;
  const Variant& variant = job.variant;
  if (variant.is_cooperative()) return make_cooperative_multiply(job);
  const Layout layout(plan, variant.tile);
  ProgramSource program = program_of(job, sources::gemm);
  program.options += layout.is_one_row ? " -DPOINTWISE" : plan.transposed ? " -DTRANSPOSED" : "";
  if (variant.loads == Variant::Loads::Image) program.options += " -DALIGNMENT=16 -DINPUT_IMAGE";
  if (variant.loads == Variant::Loads::Aligned) {
    program.options += join({" -DALIGNMENT=", job.device.capabilities().load_alignment});
  }
  const std::uint64_t terms = std::uint64_t{1} * divide_up(layout.y.size, layout.y.phases) *
                              divide_up(layout.x.size, layout.x.phases) * plan.group_inputs;
  const Work work = Work(gemm_grid(plan, variant.tile), job.work_group).taking(tile_steps(variant.tile, terms));
  // It wraps only for a stride that is longer than the row, and then no second pixel is read.
  const auto stride_bytes =
      static_cast<cl_uint>(element_size(plan.input.type) * plan.input_channels() * layout.x.stride);
  return Launch::make(job.device, program, "gemm", work, layout.packing, layout.y, layout.x, layout.phase_tiles,
                      stride_bytes, padding_burst(plan, layout), Epilogue(job.plan), factor_table(plan));
}

// Constant weights are packed once into the persistent workspace, and others on every run into the temporary one.
class GemmConvolution final : public Kernel {
 public:
  GemmConvolution(const std::string& name, Gemm gemm, bool packs_once)
      : Kernel(name), gemm_(std::move(gemm)), packs_once_(packs_once) {}

  WorkspaceSize workspace() const override {
    return packs_once_ ? WorkspaceSize{0, gemm_.packed_bytes()} : WorkspaceSize{gemm_.packed_bytes(), 0};
  }
  bool packs(std::size_t input) const override { return packs_once_ && input == 1; }

  Status prepare(const Arguments& arguments) const override {
    return packs_once_ ? gemm_.pack(arguments, arguments.persistent) : Status();
  }

  Status run(const Arguments& arguments) const override {
    if (!packs_once_) TREFOIL_TRY(gemm_.pack(arguments, arguments.temporary));
    return gemm_.multiply(arguments, arguments.input(0), packs_once_ ? arguments.persistent : arguments.temporary);
  }

 private:
  Gemm gemm_;
  bool packs_once_;
};

}  // namespace

bool is_one_row(const ConvolutionPlan& plan, Tile tile) { return Layout(plan, tile).is_one_row; }

Grid gemm_grid(const ConvolutionPlan& plan, Tile tile) {
  const Layout layout(plan, tile);
  const std::int64_t strips = layout.is_one_row ? 1 : std::int64_t{plan.batch} * plan.y.output * layout.x.phases;
  return {layout.panels, saturate(strips * layout.phase_tiles)};
}

WorkGroup cooperative_work_group(const Variant& variant) {
  return variant.loads == Variant::Loads::Local ? WorkGroup{8, 16} : WorkGroup{16, 4};
}

std::uint64_t packed_bytes(const ConvolutionPlan& plan, Tile tile) {
  const Layout layout(plan, tile);
  const std::uint64_t word_bytes = weight_format(plan).bytes(weights_per_word(plan));
  return word_bytes * tile.channels * layout.panels * layout.rows;
}

cl_uint4 packed_strides(const ConvolutionPlan& plan, Tile tile) {
  const Packing packing = Layout(plan, tile).packing;
  const auto lanes = static_cast<cl_uint>(tile.channels);
  // Where a panel has several vectors, the panels of a row are neighbours too.
  return {{lanes * packing.panel_stride * packing.group_panels, lanes * packing.row_stride,
           static_cast<cl_uint>(lanes_of(tile)) * packing.panel_stride}};
}

Result<Gemm> Gemm::make(const Job& job, bool transforms_weights) {
  // Filling up the lanes can take the size past what a 32-bit host counts.
  const std::uint64_t bytes = opencl::packed_bytes(job.plan.convolution, job.variant.tile);
  if (bytes >= kTooLarge) return workspace_too_large();
  if (gemm_grid(job.plan.convolution, job.variant.tile).y == INT32_MAX) {
    return failure(StatusCode::OutOfMemory, "the layer needs more work-items than a launch can have");
  }
  TREFOIL_LET(pack, make_pack(job, transforms_weights));
  TREFOIL_LET(multiply, make_multiply(job));
  Gemm gemm(job, std::move(pack), std::move(multiply), static_cast<std::size_t>(bytes));
  if (job.variant.reads_image) {
    Variant plain = job.variant;
    plain.reads_image = false;
    if (plain.loads == Variant::Loads::Image) {
      const ConvolutionPlan& plan = job.plan.convolution;
      gemm.input_image_bytes_ =
          element_size(plan.input.type) * plan.batch * plan.y.input * plan.x.input * plan.input_channels();
    }
    // It is made too late for a check, so it uses nothing that needs one.
    plain.multiply_by = MultiplyBy::Plain;
    plain.loads = Variant::Loads::Unaligned;
    gemm.without_image_ = std::make_shared<WithoutImage>();
    gemm.without_image_->make = [&device = job.device, plan = job.plan, plain, work_group = job.work_group] {
      ProgramLog log(device);
      log.avoids_half = true;
      return make_multiply({device, plan, plain, work_group});
    };
  }
  return gemm;
}

Result<std::pair<const Launch*, Address>> Gemm::reader_of(Address packed) const {
  if (without_image_ == nullptr) return std::pair(&multiply_, packed);
  const Address image = device_->image_over(packed, packed_bytes_);
  if (image.base != nullptr) return std::pair(&multiply_, image);
  std::call_once(without_image_->is_made, [this] { without_image_->launch = guarded(without_image_->make); });
  const Result<Launch>& launch = *without_image_->launch;  // NOLINT(bugprone-unchecked-optional-access): just made
  TREFOIL_TRY(launch.status());
  return std::pair(&*launch, packed);
}

Status Gemm::pack(const Arguments& arguments, Address packed) const {
  // So that whatever has to be made for reading is made before the first run.
  TREFOIL_TRY(reader_of(packed).status());
  return pack_.enqueue(arguments, {arguments.input(1), packed});
}

Status Gemm::multiply(const Arguments& arguments, Address input, Address packed) const {
  TREFOIL_LET(reader, reader_of(packed));
  if (input_image_bytes_ == 0 || reader.first != &multiply_) {
    return epilogue_.enqueue(*reader.first, arguments, input, reader.second);
  }
  // An input that no image can reach is read from its buffer. The kernel still needs some image, and gets NO_TEXEL.
  Address texels = input.offset % sizeof(cl_uint4) == 0 ? device_->image_over(input, input_image_bytes_) : Address{};
  if (texels.base == nullptr) texels = {reader.second.base, UINT32_MAX};
  return epilogue_.enqueue(multiply_, arguments, input, texels, reader.second);
}

Result<KernelPointer> make_gemm(const Job& job) {
  TREFOIL_LET(gemm, Gemm::make(job, /*transforms_weights=*/false));
  return new_kernel<GemmConvolution>(job.variant.name(), std::move(gemm), job.plan.convolution.constant_weights);
}

}  // namespace trefoil::opencl
