package trefoil;

import java.nio.ByteBuffer;

/**
 * Turns a camera's frames into images of three channels, in one pass. A frame is one or three direct buffers, of which
 * the remaining bytes count. They may be reused as soon as a conversion returns. Calls on a camera take turns.
 */
public final class Camera implements AutoCloseable {
  private final Handle handle;

  /** Makes images with the shape, type and quantisation that {@code like}, a network's input, has now. */
  public Camera(ComputeContext context, CameraOptions options, Tensor like) {
    synchronized (context) {
      synchronized (like.network) {
        like.network.handle.address();
        handle = own(Native.camera(context.handle.address(), options.words, like.port.address));
      }
    }
  }

  /** Makes F32 images of the size in the options. */
  public Camera(ComputeContext context, CameraOptions options) {
    synchronized (context) {
      handle = own(Native.camera(context.handle.address(), options.words, 0));
    }
  }

  /** Converts a frame straight into the input of a network on the camera's context. */
  public synchronized void convert(Tensor input, ByteBuffer... planes) {
    synchronized (input.network) {
      Native.convert(handle.address(), slices(planes), input.access());
    }
  }

  /** The same, into the remaining bytes of a direct buffer, which must be exactly the image's. */
  public synchronized void convertToBuffer(ByteBuffer destination, ByteBuffer... planes) {
    Native.convertToBuffer(handle.address(), slices(planes), Native.writable(destination).slice());
  }

  /** Takes a point from pixels of the image back to pixels of the frame as it is stored, and gives its x and y. */
  public synchronized float[] pointToFrame(float x, float y) {
    return Native.toFrame(handle.address(), new float[] {x, y});
  }

  /** The same for a box, which is cut to the part of the frame that the image shows. */
  public synchronized float[] boxToFrame(float left, float top, float right, float bottom) {
    return Native.toFrame(handle.address(), new float[] {left, top, right, bottom});
  }

  /** The top, left, height and width of the part of the image that is not padding. */
  public synchronized int[] content() {
    return Native.content(handle.address());
  }

  @Override
  public synchronized void close() {
    handle.close();
  }

  private Handle own(long address) {
    return new Handle(this, "camera", address, Native::freeCamera);
  }

  private static ByteBuffer[] slices(ByteBuffer[] planes) {
    ByteBuffer[] slices = new ByteBuffer[planes.length];
    for (int i = 0; i < slices.length; ++i) slices[i] = Native.direct(planes[i]).slice();
    return slices;
  }
}
