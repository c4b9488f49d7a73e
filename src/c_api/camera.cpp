#include <trefoil/layers.h>

#include <algorithm>
#include <limits>

#include "c_api/handles.h"

// An operator is used instead of a function because it keeps no tensor, and so no network's memory, between frames.
struct trefoil_camera {
  trefoil::detail::OperatorBase convert;
  trefoil::FrameTransform transform;
  /// On the CPU these only borrow the caller's memory. OpenCL does not allow imports that overlap, as Android's U and V
  /// planes do, so there they have memory of their own.
  trefoil::Tensor planes[3];
  trefoil::Tensor image;
  trefoil::Tensor temporary;
  trefoil::Tensor persistent;
  size_t plane_count = 1;
  bool is_on_opencl = false;
};

namespace trefoil::c_api {
namespace {

using Camera = op::CameraToTensor;

Status check_field(const char* name, int32_t value, int32_t least, int32_t most) {
  if (value >= least && value <= most) return {};
  return mistake("out of range", {name, " is ", value, "; accepted: ", least, " to ", most});
}

FrameLayout layout_of(const trefoil_camera_options& options) {
  const Size2D size{options.frame_height, options.frame_width};
  if (options.format < TREFOIL_FRAME_YUV_PLANES) {
    // In the order of TREFOIL_FRAME_*.
    static constexpr FrameLayout (*kLayouts[])(Size2D, int32_t) = {FrameLayout::nv21, FrameLayout::nv12,
                                                                   FrameLayout::i420, FrameLayout::yv12,
                                                                   FrameLayout::rgba, FrameLayout::bgra};
    return kLayouts[options.format - TREFOIL_FRAME_NV21](size, options.row_strides[0]);
  }
  FrameLayout layout;
  if (options.format == TREFOIL_FRAME_RGB_PLANES) layout.format = FrameLayout::Format::Rgb;
  layout.size = size;
  for (int c = 0; c < 3; ++c) layout.channels[c] = {options.row_strides[c], options.pixel_strides[c]};
  return layout;
}

Status read_options(const trefoil_camera_options& options, Camera& op) {
  TREFOIL_TRY(check_field("format", options.format, TREFOIL_FRAME_NV21, TREFOIL_FRAME_RGB_PLANES));
  TREFOIL_TRY(check_field("color_space", options.color_space, 0, TREFOIL_BT709_LIMITED));
  TREFOIL_TRY(check_field("filter", options.filter, 0, TREFOIL_FILTER_ANTIALIASED));
  TREFOIL_TRY(check_field("fit", options.fit, 0, TREFOIL_FIT_LETTERBOX_TOP_LEFT));
  op.frame = layout_of(options);
  op.size = {options.height, options.width};
  const auto [top, left, height, width] = options.crop;
  if ((top | left | height | width) != 0) op.crop = Region2D{top, left, height, width};
  op.rotation = options.rotation;
  op.mirror = options.mirror != 0;
  // The C numbers are those of C++, except that the default filter comes first.
  op.color_space = static_cast<Camera::ColorSpace>(options.color_space);
  op.fit = static_cast<Camera::Fit>(options.fit);
  op.filter = static_cast<Camera::Filter>(options.filter);
  if (options.filter == TREFOIL_FILTER_BILINEAR) op.filter = Camera::Filter::Bilinear;
  if (options.filter == TREFOIL_FILTER_NEAREST) op.filter = Camera::Filter::Nearest;
  op.layout = options.nchw != 0 ? Camera::Layout::Nchw : Camera::Layout::Nhwc;
  op.order = options.bgr != 0 ? Camera::Order::Bgr : Camera::Order::Rgb;
  const bool has_scale = options.scale[0] != 0 || options.scale[1] != 0 || options.scale[2] != 0;
  for (int c = 0; c < 3; ++c) {
    TREFOIL_TRY(check_field("padding", options.padding[c], 0, 255));
    op.padding[c] = static_cast<uint8_t>(options.padding[c]);
    op.mean[c] = options.mean[c];
    if (has_scale) op.scale[c] = options.scale[c];
  }
  return {};
}

// The bytes of one of three planes, up to its last sample.
size_t plane_bytes(const FrameLayout& frame, size_t index) {
  const FrameLayout::Channel& channel = frame.channels[index];
  Size2D size = frame.size;
  if (index > 0 && frame.format == FrameLayout::Format::Yuv420) {
    size = {size.height - size.height / 2, size.width - size.width / 2};
  }
  return FrameLayout{FrameLayout::Format::Rgb, size, {channel, channel, channel}}.bytes();
}

Tensor byte_tensor(const Context& context, size_t bytes) {
  const auto count = static_cast<int32_t>(std::clamp<size_t>(bytes, 1, std::numeric_limits<int32_t>::max()));
  return Tensor(context, TensorInfo({count}, DataType::U8));
}

template <class Operator>
Status configure_as(const Context& context, const Camera& op, TensorInfo& image, trefoil_camera& camera) {
  const TensorInfo* infos[] = {&camera.planes[0].info(), &camera.planes[1].info(), &camera.planes[2].info()};
  Operator convert;
  Status status = convert.configure(context, Span<const TensorInfo* const>(infos, camera.plane_count), &image, op);
  camera.convert = std::move(convert);
  return status;
}

Status configure_camera(const Context& context, const trefoil_camera_options& options, TensorInfo image,
                        trefoil_camera& camera) {
  Camera op;
  TREFOIL_TRY(read_options(options, op));
  camera.is_on_opencl = context.backend() == Backend::OpenCL;
  camera.plane_count = options.format < TREFOIL_FRAME_YUV_PLANES ? 1 : 3;
  for (size_t i = 0; i < camera.plane_count; ++i) {
    camera.planes[i] = byte_tensor(context, camera.plane_count == 1 ? op.frame.bytes() : plane_bytes(op.frame, i));
    // A tensor that memory ran out for is empty.
    if (!camera.planes[i].info().has_shape()) return Status(detail::OutOfMemory{});
  }
  TREFOIL_TRY(camera.is_on_opencl ? configure_as<experimental::CLCameraToTensor>(context, op, image, camera)
                                  : configure_as<experimental::NECameraToTensor>(context, op, image, camera));
  TREFOIL_LET(transform, FrameTransform::create(op, image));
  camera.transform = transform;
  camera.image = Tensor(context, image);
  camera.temporary = byte_tensor(context, camera.convert.workspace().temporary);
  camera.persistent = byte_tensor(context, camera.convert.workspace().persistent);
  for (Tensor* tensor : {&camera.image, &camera.temporary, &camera.persistent}) {
    if (!tensor->info().has_shape()) return Status(detail::OutOfMemory{});
    if (tensor != &camera.image) TREFOIL_TRY(tensor->allocate());
  }
  const Tensor* none[3] = {};
  return camera.convert.prepare({none, camera.plane_count}, {&camera.temporary, &camera.persistent});
}

Status convert_frame(trefoil_camera& camera, const trefoil_plane* planes, size_t count, Tensor& image) {
  if (count != camera.plane_count) {
    return mistake("wrong number of planes", {"got ", count, "; the format has ", camera.plane_count});
  }
  if (planes == nullptr) return null_argument("the list of planes");
  const Tensor* inputs[3] = {};
  for (size_t i = 0; i < count; ++i) {
    Tensor& plane = camera.planes[i];
    const size_t bytes = plane.info().byte_size();
    if (planes[i].bytes < bytes) {
      return mistake("the frame is too short", {"plane ", i, " has ", planes[i].bytes, " bytes, and needs ", bytes});
    }
    // The conversion only reads a plane, though importing it takes a pointer that allows writing.
    TREFOIL_TRY(camera.is_on_opencl ? plane.allocate() : plane.import_memory(const_cast<void*>(planes[i].data), bytes));
    if (camera.is_on_opencl) TREFOIL_TRY(plane.write(planes[i].data, bytes));
    inputs[i] = &plane;
  }
  Tensor* output = &image;
  return camera.convert.run({inputs, count}, {&output, 1}, {&camera.temporary, &camera.persistent});
}

}  // namespace
}  // namespace trefoil::c_api

using trefoil::FrameTransform;
using trefoil::Status;
using trefoil::c_api::convert_frame;
using trefoil::c_api::mistake;
using trefoil::c_api::null_error;
using trefoil::c_api::to_error;

trefoil_error* trefoil_camera_create(const trefoil_context* context, const trefoil_camera_options* options,
                                     const trefoil_tensor* like, trefoil_camera** camera) {
  return trefoil::c_api::build(camera, [&] {
    if (context == nullptr || options == nullptr) return trefoil::c_api::null_argument("the context or the options");
    if (like != nullptr && like->network != nullptr && like->network->is_started) {
      return trefoil::c_api::already_started();
    }
    *camera = new trefoil_camera;
    return trefoil::c_api::configure_camera(context->context, *options, trefoil::c_api::info_of(like), **camera);
  });
}

trefoil_error* trefoil_camera_convert(trefoil_camera* camera, const trefoil_plane* planes, size_t count,
                                      trefoil_tensor* input) {
  if (camera == nullptr) return null_error("the camera");
  if (trefoil_error* error = trefoil::c_api::check_elements(input)) return error;
  return to_error(convert_frame(*camera, planes, count, *input->tensor));
}

trefoil_error* trefoil_camera_convert_to_memory(trefoil_camera* camera, const trefoil_plane* planes, size_t count,
                                                void* destination, size_t bytes) {
  if (camera == nullptr) return null_error("the camera");
  return trefoil::c_api::attempt([&]() -> Status {
    trefoil::Tensor& image = camera->image;
    if (bytes != image.info().byte_size()) {
      return mistake("wrong size", {"got ", bytes, " bytes, but ", image.info(), " has ", image.info().byte_size()});
    }
    TREFOIL_TRY(camera->is_on_opencl ? image.allocate() : image.import_memory(destination, bytes));
    TREFOIL_TRY(convert_frame(*camera, planes, count, image));
    return camera->is_on_opencl ? image.read(destination, bytes) : Status();
  });
}

void trefoil_camera_point_to_frame(const trefoil_camera* camera, float point[2]) {
  if (camera == nullptr || point == nullptr) return;
  const auto [x, y] = camera->transform.to_frame(FrameTransform::Point{point[0], point[1]});
  point[0] = x;
  point[1] = y;
}

void trefoil_camera_box_to_frame(const trefoil_camera* camera, float box[4]) {
  if (camera == nullptr || box == nullptr) return;
  const auto [left, top, right, bottom] =
      camera->transform.to_frame(FrameTransform::Box{box[0], box[1], box[2], box[3]});
  box[0] = left;
  box[1] = top;
  box[2] = right;
  box[3] = bottom;
}

trefoil_region trefoil_camera_content(const trefoil_camera* camera) {
  if (camera == nullptr) return {};
  const auto [top, left, height, width] = camera->transform.content();
  return {top, left, height, width};
}

void trefoil_camera_free(trefoil_camera* camera) { delete camera; }
