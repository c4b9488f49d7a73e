package trefoil.example;

import android.graphics.ImageFormat;
import android.hardware.camera2.CameraAccessException;
import android.hardware.camera2.CameraCaptureSession;
import android.hardware.camera2.CameraCharacteristics;
import android.hardware.camera2.CameraDevice;
import android.hardware.camera2.CameraManager;
import android.hardware.camera2.CaptureRequest;
import android.media.Image;
import android.media.ImageReader;
import android.os.Handler;
import android.view.Surface;
import java.util.Arrays;
import java.util.List;

/**
 * Shows the back camera on a surface, and hands its newest YUV_420_888 frame to a listener. Make it and close it on the
 * handler's thread, where the listener is called too.
 */
final class BackCamera implements AutoCloseable {
  /** Nearly every camera offers this size. */
  static final int WIDTH = 640, HEIGHT = 480;

  interface Listener {
    /** {@code rotation} is the clockwise turn that makes the frame upright on a phone that is held upright. */
    void onFrame(Image frame, int rotation);
    void onFailure(String message);
  }

  private final ImageReader reader = ImageReader.newInstance(WIDTH, HEIGHT, ImageFormat.YUV_420_888, 2);
  private final Handler handler;
  private final Listener listener;
  private CameraDevice device;
  private boolean isClosed;

  /** The app must already have the permission to use the camera. */
  BackCamera(CameraManager manager, Surface preview, Handler handler, Listener listener) {
    this.handler = handler;
    this.listener = listener;
    try {
      for (String id : manager.getCameraIdList()) {
        CameraCharacteristics traits = manager.getCameraCharacteristics(id);
        if (traits.get(CameraCharacteristics.LENS_FACING) == CameraCharacteristics.LENS_FACING_BACK) {
          open(manager, id, preview, traits.get(CameraCharacteristics.SENSOR_ORIENTATION));
          return;
        }
      }
      listener.onFailure("This device has no back camera.");
    } catch (CameraAccessException | SecurityException failure) {
      listener.onFailure(failure.getMessage());
    }
  }

  @Override
  public void close() {
    isClosed = true;
    if (device != null)
      device.close();
    reader.close();
  }

  private void open(CameraManager manager, String id, Surface preview, int rotation) throws CameraAccessException {
    reader.setOnImageAvailableListener(source -> deliver(rotation), handler);
    CameraDevice.StateCallback callback = new CameraDevice.StateCallback() {
      @Override
      public void onOpened(CameraDevice opened) {
        device = opened;
        if (isClosed)
          opened.close();
        else
          stream(Arrays.asList(preview, reader.getSurface()));
      }

      @Override
      public void onDisconnected(CameraDevice lost) {
        lost.close();
        listener.onFailure("Another app has taken the camera.");
      }

      @Override
      public void onError(CameraDevice failed, int code) {
        failed.close();
        listener.onFailure("The camera failed with error " + code + ".");
      }
    };
    manager.openCamera(id, callback, handler);
  }

  private void stream(List<Surface> targets) {
    try {
      CaptureRequest.Builder request = device.createCaptureRequest(CameraDevice.TEMPLATE_PREVIEW);
      for (Surface target : targets) request.addTarget(target);
      CameraCaptureSession.StateCallback callback = new CameraCaptureSession.StateCallback() {
        @Override
        public void onConfigured(CameraCaptureSession session) {
          try {
            if (!isClosed)
              session.setRepeatingRequest(request.build(), null, handler);
          } catch (CameraAccessException | IllegalStateException failure) {
            listener.onFailure(failure.getMessage());
          }
        }

        @Override
        public void onConfigureFailed(CameraCaptureSession session) {
          listener.onFailure("The camera cannot give frames of " + WIDTH + "x" + HEIGHT + ".");
        }
      };
      device.createCaptureSession(targets, callback, handler);
    } catch (CameraAccessException | IllegalArgumentException failure) {
      listener.onFailure(failure.getMessage());
    }
  }

  /** Frames that arrive while the listener is busy are dropped. */
  private void deliver(int rotation) {
    try (Image frame = isClosed ? null : reader.acquireLatestImage()) {
      if (frame != null)
        listener.onFrame(frame, rotation);
    }
  }
}
