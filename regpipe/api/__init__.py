"""What `import regpipe` offers. The commands use this package too, so it imports nothing slow."""

import os
from typing import TypeAlias

AnyPath: TypeAlias = str | os.PathLike[str]
