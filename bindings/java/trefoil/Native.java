package trefoil;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;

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

  /** Called by the native methods. */
  static void fail(int code, byte[] message) {
    throw new TrefoilException(TrefoilException.Code.values()[code - 1], decode(message));
  }

  static native long referenceContext();
  static native long cpuContext(int threads);
  static native long openClContext(int threads, byte[] cacheDirectory, byte[] tuning);
  static native byte[] description(long context);
  static native void freeContext(long context);

  static native long modelFromPath(byte[] path);
  static native long modelFromDescriptor(int descriptor, long offset, long bytes);
  static native long modelFromBuffer(ByteBuffer buffer);
  static native void freeModel(long model);

  static native long network(long context, long model, long totalBytes);
  static native int inputCount(long network);
  static native int outputCount(long network);
  static native long input(long network, int index);
  static native long output(long network, int index);
  static native void run(long network);
  static native void reset(long network);
  static native void freeNetwork(long network);

  static native byte[] name(long tensor);
  static native int type(long tensor);
  static native int[] shape(long tensor);
  static native float scale(long tensor);
  static native int zeroPoint(long tensor);
  static native int byteSize(long tensor);
  static native void write(long tensor, ByteBuffer buffer, int position, int bytes);
  static native void read(long tensor, ByteBuffer buffer, int position, int bytes);
}
