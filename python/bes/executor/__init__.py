"""Running Python functions as jobs."""
from .edits import watch_imports

watch_imports()
