package trefoil;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.ReadOnlyBufferException;

/** The C API, with addresses for handles and UTF-8 for text. */
final class Native {
  static {
    System.loadLibrary("trefoil_jni");
  }

  private Native() {}

  static byte[] encode(String text) {
    if (text.indexOf('\0') >= 0)
      throw new IllegalArgumentException("the text has a NUL character");
    return text.getBytes(UTF_8);
  }

  static String decode(byte[] text) {
    return new String(text, UTF_8);
  }

  static ByteBuffer direct(ByteBuffer buffer) {
    if (!buffer.isDirect())
      throw new IllegalArgumentException("the buffer must come from ByteBuffer.allocateDirect");
    return buffer;
  }

  static ByteBuffer writable(ByteBuffer buffer) {
    if (buffer.isReadOnly())
      throw new ReadOnlyBufferException();
    return direct(buffer);
  }

  /** Called by the native method {@code node}. */
  static Node makeNode(byte[] name, byte[] op, byte[] kernel, byte[] reason, int backend, float cpuShare) {
    return new Node(name, op, kernel, reason, backend, cpuShare);
  }

  /** Called by the native methods. */
  static void fail(int code, byte[] message) {
    throw new TrefoilException(TrefoilException.Code.values()[code - 1], decode(message));
  }

  static native long referenceContext();
  static native long cpuContext(int threads);
  static native long openClContext(int threads, byte[] cacheDirectory, byte[] tuning);
  static native byte[] description(long context);
  static native void freeContext(long context);

  static native long options();
  static native void setOption(long options, int option, long value);
  static native void setInputShape(long options, byte[] input, int[] shape);
  static native void setConstantInput(long options, byte[] input, byte[] elements);
  static native void tie(long options, byte[] input, byte[] output);
  static native void addTap(long options, byte[] name);
  static native void setCpuShares(long options, float[] shares);
  static native void freeOptions(long options);

  // A buffer that comes without a position is used whole, so callers pass a slice.

  static native long modelFromPath(byte[] path, long options);
  static native long modelFromDescriptor(int descriptor, long offset, long bytes, long options);
  static native long modelFromBuffer(ByteBuffer buffer, long options);
  static native int modelTensorCount(long model, boolean outputs);
  static native long modelTensor(long model, boolean isOutput, int index);
  static native void validate(long model, long options);
  static native void freeModel(long model);

  static native long network(long context, long model, long options);
  static native long copy(long network);
  static native int tensorCount(long network, boolean outputs);
  static native long tensor(long network, boolean isOutput, int index);
  static native long find(long network, boolean isOutput, byte[] name);
  static native void resize(long network, byte[][] names, int[][] shapes);
  static native void run(long network);
  static native void start(long network);
  static native void await(long network);
  static native void cancel(long network);
  static native void reset(long network);
  static native double[] profile(long network);
  static native int nodeCount(long network);
  static native Node node(long network, int index);
  static native long arenaBytes(long network);
  static native void freeNetwork(long network);

  static native byte[] name(long tensor);
  static native byte[] signatureName(long tensor);
  static native int type(long tensor);
  static native int[] shape(long tensor);
  static native boolean isOpen(long tensor, int axis);
  static native int stride(long tensor, int axis);
  static native float scale(long tensor);
  static native int zeroPoint(long tensor);
  static native int byteSize(long tensor);
  static native void write(long tensor, ByteBuffer buffer, int position, int bytes);
  static native void read(long tensor, ByteBuffer buffer, int position, int bytes);
  static native void bind(long tensor, ByteBuffer buffer);
  static native void allocate(long tensor);
  static native long map(long tensor);
  /** Null if there are no bytes. */
  static native ByteBuffer mappedBytes(long mapping, int bytes);
  static native void freeMapping(long mapping);

  static native long camera(long context, int[] options, long like);
  static native void convert(long camera, ByteBuffer[] planes, long tensor);
  static native void convertToBuffer(long camera, ByteBuffer[] planes, ByteBuffer destination);
  /** Changes a point or a box in place, and returns it. */
  static native float[] toFrame(long camera, float[] coordinates);
  static native int[] content(long camera);
  static native void freeCamera(long camera);
}
