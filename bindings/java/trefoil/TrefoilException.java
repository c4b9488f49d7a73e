package trefoil;

/** What the library refused or failed to do. The message names the cause. */
public final class TrefoilException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** In the order of the C API's numbers. Expect new ones. */
  public enum Code { INVALID_ARGUMENT, UNSUPPORTED, NOT_READY, BAD_FILE, OUT_OF_MEMORY, DEVICE, CANCELLED }

  private final Code code;

  TrefoilException(Code code, String message) {
    super(message);
    this.code = code;
  }

  public Code code() {
    return code;
  }
}
