import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import trefoil.CameraOptions;
import trefoil.ComputeContext;
import trefoil.Model;
import trefoil.example.FrameClassifier;

/**
 * Stands in for the Android example's activity. It takes a model and files of 640x480 NV21 frames with rows of 704
 * bytes, and hands over each as a phone that is held upright does: on its side, in three read-only planes that overlap.
 */
public final class ClassifyFrame {
  public static void main(String[] arguments) throws IOException {
    int luma = 480 * 704, chroma = 239 * 704 + 639;
    CameraOptions frames = CameraOptions.yuvPlanes(480, 640, 704, 704, 2).rotation(90);
    try (ComputeContext context = ComputeContext.cpu(1); Model model = Model.load(arguments[0]);
         FrameClassifier classifier = new FrameClassifier(context, model, frames)) {
      for (int i = 1; i < arguments.length; ++i) {
        byte[] file = Files.readAllBytes(Paths.get(arguments[i]));
        ByteBuffer frame = ByteBuffer.allocateDirect(file.length).put(file).asReadOnlyBuffer();
        System.out.println(
            classifier.classify(frame.slice(0, luma - 64), frame.slice(luma + 1, chroma), frame.slice(luma, chroma)));
      }
    }
  }
}
