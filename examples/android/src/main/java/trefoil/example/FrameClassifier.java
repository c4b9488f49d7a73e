package trefoil.example;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import trefoil.Camera;
import trefoil.CameraOptions;
import trefoil.ComputeContext;
import trefoil.Model;
import trefoil.Network;
import trefoil.Tensor;

/**
 * Classifies the square in the middle of a camera's frames. It uses no Android classes, so it also runs on a desktop.
 *
 * <p>The model takes one NHWC float image with values from 0 to 1, and gives a float probability for each class. A
 * model of three channels gets RGB. A model of one channel is taken to be like the demo's, which knows light clothes on
 * black, so it gets a grey negative: hold a dark object in front of a white wall.
 */
public final class FrameClassifier implements AutoCloseable {
  private static final float LEVEL = 1 / 255f;

  private final Network network;
  private final Camera camera;
  private final Tensor input;
  private final ByteBuffer scores;
  // These two are null for a model of three channels.
  private final ByteBuffer rgb;
  private final ByteBuffer grey;

  /** {@code frames} gives their layout and rotation, and is completed here. The context and the model may be closed. */
  public FrameClassifier(ComputeContext context, Model model, CameraOptions frames) {
    network = new Network(context, model);
    input = network.input(0);
    scores = network.output(0).newBuffer();
    int[] shape = input.shape();
    if (shape.length != 4 || input.type() != Tensor.Type.F32 || network.output(0).type() != Tensor.Type.F32)
      throw new IllegalArgumentException("the model must take one NHWC float image, and give floats");

    // A frame is many times larger than the image, so each pixel of the image is the mean of all that it covers.
    frames.fit(CameraOptions.Fit.CENTER_CROP).filter(CameraOptions.Filter.AREA).scale(LEVEL, LEVEL, LEVEL);
    if (shape[3] == 1) {
      camera = new Camera(context, frames.size(shape[1], shape[2]));
      grey = input.newBuffer();
      rgb = ByteBuffer.allocateDirect(3 * grey.capacity()).order(ByteOrder.nativeOrder());
    } else {
      camera = new Camera(context, frames, input);
      grey = rgb = null;
    }
  }

  /** Gives the most likely class of a frame. Its planes may go back to the camera as soon as this returns. */
  public int classify(ByteBuffer... planes) {
    if (grey == null) {
      camera.convert(input, planes);
    } else {
      camera.convertToBuffer(rgb, planes);
      input.write(greyNegative());
    }
    network.run();
    network.output(0).read(scores);

    int best = 0;
    for (int label = 1; label < scores.capacity() / Float.BYTES; ++label) {
      if (probability(label) > probability(best))
        best = label;
    }
    return best;
  }

  /** Of a class, in the last frame. */
  public float probability(int label) {
    return scores.getFloat(label * Float.BYTES);
  }

  @Override
  public void close() {
    camera.close();
    network.close();
  }

  private ByteBuffer greyNegative() {
    for (int at = 0; at < grey.capacity(); at += Float.BYTES) {
      float red = rgb.getFloat(3 * at), green = rgb.getFloat(3 * at + 4), blue = rgb.getFloat(3 * at + 8);
      grey.putFloat(at, 1 - (0.299f * red + 0.587f * green + 0.114f * blue));
    }
    return grey;
  }
}
