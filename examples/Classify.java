// Classifies a picture with the Java API, and prints its class and probability:
//
//   java -cp trefoil.jar -Djava.library.path=FOLDER Classify.java fashion_f32.tflite images/sneaker.png
import java.awt.image.Raster;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import javax.imageio.ImageIO;
import trefoil.ComputeContext;
import trefoil.Model;
import trefoil.Network;

public final class Classify {
  public static void main(String[] arguments) throws IOException {
    Raster picture = ImageIO.read(new File(arguments[1])).getRaster();
    try (ComputeContext context = ComputeContext.cpu(0); Model model = Model.load(arguments[0]);
         Network network = new Network(context, model)) {
      ByteBuffer image = network.input(0).newBuffer();
      FloatBuffer pixels = image.asFloatBuffer();
      for (int y = 0; y < picture.getHeight(); ++y) {
        for (int x = 0; x < picture.getWidth(); ++x) pixels.put(picture.getSample(x, y, 0) / 255f);
      }
      network.input(0).write(image);
      network.run();

      ByteBuffer result = network.output(0).newBuffer();
      network.output(0).read(result);
      FloatBuffer scores = result.asFloatBuffer();
      int best = 0;
      for (int i = 1; i < scores.limit(); ++i) {
        if (scores.get(i) > scores.get(best))
          best = i;
      }
      System.out.printf("class %d with probability %.2f%n", best, scores.get(best));
    }
  }
}
