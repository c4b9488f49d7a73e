package trefoil;

import java.util.Arrays;

/** What a tensor was at one moment. It holds no elements and never changes. */
public final class TensorInfo {
  private final String name;
  private final String signatureName;
  private final Tensor.Type type;
  private final float scale;
  private final int zeroPoint;
  private final int byteSize;
  private final int[] shape;
  private final int[] strides;
  private final int[] openAxes;

  TensorInfo(long tensor) {
    this(tensor, Native.decode(Native.name(tensor)), Native.decode(Native.signatureName(tensor)));
  }

  /** For a tensor whose names are known already. */
  TensorInfo(long tensor, String name, String signatureName) {
    this.name = name;
    this.signatureName = signatureName;
    int number = Native.type(tensor);
    type = number > 0 ? Tensor.Type.values()[number - 1] : null;
    scale = Native.scale(tensor);
    zeroPoint = Native.zeroPoint(tensor);
    byteSize = Native.byteSize(tensor);
    shape = Native.shape(tensor);
    strides = new int[shape.length];
    int[] open = new int[shape.length];
    int openCount = 0;
    for (int axis = 0; axis < shape.length; ++axis) {
      strides[axis] = Native.stride(tensor, axis);
      if (Native.isOpen(tensor, axis))
        open[openCount++] = axis;
    }
    openAxes = Arrays.copyOf(open, openCount);
  }

  public String name() {
    return name;
  }

  /** What the model's author called it, where a .tflite signature says so. Otherwise it is empty. */
  public String signatureName() {
    return signatureName;
  }

  /** Null for an output that only a run can describe, until the first run. */
  public Tensor.Type type() {
    return type;
  }

  /** Outermost first. */
  public int[] shape() {
    return shape.clone();
  }

  /** The axes of an input whose extents the file leaves open, such as a batch or a sentence's length. */
  public int[] openAxes() {
    return openAxes.clone();
  }

  /** How many elements apart the neighbours along each axis are in a mapping. Only a tied cache has gaps. */
  public int[] strides() {
    return strides.clone();
  }

  /** real = scale * (stored - zero point). It is 0 unless one scale holds for the whole tensor. */
  public float scale() {
    return scale;
  }

  public int zeroPoint() {
    return zeroPoint;
  }

  /** Of the elements laid end to end. */
  public int byteSize() {
    return byteSize;
  }

  /** From the first element to the end of the last, with the gaps between them. */
  int spanBytes() {
    if (byteSize == 0)
      return 0;
    int elements = 1, spanned = 1;
    for (int axis = 0; axis < shape.length; ++axis) {
      elements *= shape[axis];
      spanned += (shape[axis] - 1) * strides[axis];
    }
    return byteSize / elements * spanned;
  }
}
