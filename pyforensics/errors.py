"""The errors that the public interface raises."""


class PyforensicsError(Exception):
    """Base of every error that pyforensics raises on purpose."""


class ImageError(PyforensicsError):
    """The input is missing, unreadable, not an image, or past a stated limit."""


class ModelError(PyforensicsError):
    """A model bundle, checkpoint or calibration cannot be used."""


class DeviceError(PyforensicsError):
    """The device that was asked for is missing, or failed."""
