#include "lowering/object/Symbols.h"

#include "dialect/rules/Error.h"

#include "llvm/Object/ObjectFile.h"

namespace mlarr {

Symbols symbolsOf(llvm::StringRef object) {
  Symbols symbols;
  if (object.empty())
    return symbols;
  auto file = llvm::object::ObjectFile::createObjectFile({object, "kernel"});
  if (!file)
    throw Error(ErrorKind::Runtime, llvm::toString(file.takeError()));
  for (const llvm::object::SymbolRef &symbol : (*file)->symbols()) {
    uint32_t flags = llvm::cantFail(symbol.getFlags());
    if (flags & symbol.SF_Global)
      (flags & symbol.SF_Undefined ? symbols.undefined : symbols.defined)
          .insert(llvm::cantFail(symbol.getName()));
  }
  return symbols;
}

} // namespace mlarr
