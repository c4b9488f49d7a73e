package trefoil;

import java.nio.ByteBuffer;

/**
 * A verified .tflite or .onnx file. Any thread may use it, and networks are made from it one at a time. It may be
 * closed as soon as its networks are made.
 */
public final class Model implements AutoCloseable {
  final Handle handle;

  private Model(long address) {
    handle = new Handle("model", address);
  }

  /** Reads the file, which may be removed or renamed over afterwards. Load it again if it is written to. */
  public static Model load(String path) {
    return new Model(Native.modelFromPath(Native.encode(path)));
  }

  /** The same for part of an open file, such as an uncompressed asset. The descriptor stays the caller's. */
  public static Model load(int descriptor, long offset, long bytes) {
    return new Model(Native.modelFromDescriptor(descriptor, offset, bytes));
  }

  /** Copies the remaining bytes of a direct buffer. */
  public static Model fromBuffer(ByteBuffer buffer) {
    return new Model(Native.modelFromBuffer(Native.direct(buffer).slice()));
  }

  @Override
  public synchronized void close() {
    Native.freeModel(handle.release());
  }
}
