package trefoil;

/**
 * The layout of a camera's frames, and how they become images. The steps are, in order: crop, rotate, mirror, resize,
 * convert to RGB levels from 0 to 255, pad, and normalise. Each method returns this object, so that calls can be
 * chained. The values are checked when a {@link Camera} is made.
 */
public final class CameraOptions {
  // The enumerations are in the order of the C API's numbers.

  /** Frames in one buffer, whose channels follow one another with no gap. */
  public enum Format { NV21, NV12, I420, YV12, RGBA, BGRA }

  /** Android's cameras usually give the first. */
  public enum ColorSpace { BT601_FULL, BT601_LIMITED, BT709_FULL, BT709_LIMITED }

  public enum Filter { BILINEAR, NEAREST, AREA, ANTIALIASED }

  /** All but the first keep the frame's proportions. */
  public enum Fit { STRETCH, CENTER_CROP, LETTERBOX, LETTERBOX_TOP_LEFT }

  private static final int YUV_PLANES = 7, RGB_PLANES = 8;
  // Where the fields of the C API's trefoil_camera_options lie. That struct never changes.
  private static final int FORMAT = 0, ROW_STRIDES = 3, PIXEL_STRIDES = 6, COLOR_SPACE = 9, CROP = 10, ROTATION = 14,
                           MIRROR = 15, FILTER = 16, FIT = 17, SIZE = 18, NCHW = 20, BGR = 21, PADDING = 22, MEAN = 25,
                           SCALE = 28, WORDS = 31;

  final int[] words = new int[WORDS];

  /** Frames in one buffer. The row stride is that of the first channel, in bytes, and 0 stands for no padding. */
  public CameraOptions(Format format, int height, int width, int rowStride) {
    this(format.ordinal() + 1, height, width);
    set(ROW_STRIDES, rowStride);
  }

  private CameraOptions(int format, int height, int width) {
    set(FORMAT, format, height, width);
  }

  /** Frames in three buffers, as in Android's YUV_420_888. The strides are in bytes. */
  public static CameraOptions yuvPlanes(int height, int width, int yRowStride, int uvRowStride, int uvPixelStride) {
    return new CameraOptions(YUV_PLANES, height, width)
        .set(ROW_STRIDES, yRowStride, uvRowStride, uvRowStride)
        .set(PIXEL_STRIDES, 1, uvPixelStride, uvPixelStride);
  }

  /** Frames in three buffers for R, G and B, which may be slices of one. The strides are in bytes. */
  public static CameraOptions rgbPlanes(int height, int width, int rowStride, int pixelStride) {
    return new CameraOptions(RGB_PLANES, height, width)
        .set(ROW_STRIDES, rowStride, rowStride, rowStride)
        .set(PIXEL_STRIDES, pixelStride, pixelStride, pixelStride);
  }

  public CameraOptions colorSpace(ColorSpace space) {
    return set(COLOR_SPACE, space.ordinal());
  }

  /** In the frame as it is stored. */
  public CameraOptions crop(int top, int left, int height, int width) {
    return set(CROP, top, left, height, width);
  }

  /** Clockwise: 0, 90, 180 or 270 degrees. */
  public CameraOptions rotation(int degrees) {
    return set(ROTATION, degrees);
  }

  /** Exchanges left and right in the upright image. */
  public CameraOptions mirror(boolean isOn) {
    return set(MIRROR, isOn ? 1 : 0);
  }

  public CameraOptions filter(Filter filter) {
    return set(FILTER, filter.ordinal());
  }

  public CameraOptions fit(Fit fit) {
    return set(FIT, fit.ordinal());
  }

  /** Of the image. A camera that is made for a tensor takes the tensor's. */
  public CameraOptions size(int height, int width) {
    return set(SIZE, height, width);
  }

  /** Puts the channels before the rows. */
  public CameraOptions nchw(boolean isOn) {
    return set(NCHW, isOn ? 1 : 0);
  }

  /** Puts blue first. */
  public CameraOptions bgr(boolean isOn) {
    return set(BGR, isOn ? 1 : 0);
  }

  /** The levels of a letterbox's bars, from 0 to 255. Like the next two, it takes the image's channels in order. */
  public CameraOptions padding(int first, int second, int third) {
    return set(PADDING, first, second, third);
  }

  /** The real value is (level - mean) * scale. */
  public CameraOptions mean(float first, float second, float third) {
    return set(MEAN, Float.floatToIntBits(first), Float.floatToIntBits(second), Float.floatToIntBits(third));
  }

  public CameraOptions scale(float first, float second, float third) {
    return set(SCALE, Float.floatToIntBits(first), Float.floatToIntBits(second), Float.floatToIntBits(third));
  }

  private CameraOptions set(int start, int... values) {
    System.arraycopy(values, 0, words, start, values.length);
    return this;
  }
}
