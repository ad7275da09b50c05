/* Where the Python that built the library lies, and the code that it runs first. */
#include "library.h"

% for name, content in strings.items():
const char ${name}[] = {${", ".join(f"'\\x{byte:02x}'" for byte in content)}, 0};
% endfor
