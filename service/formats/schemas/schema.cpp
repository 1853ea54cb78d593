#include "service/formats/schemas/schema.h"

#include <memory>

#include <xercesc/framework/MemBufInputSource.hpp>
#include <xercesc/framework/XMLGrammarPoolImpl.hpp>
#include <xercesc/sax2/DefaultHandler.hpp>
#include <xercesc/sax2/SAX2XMLReader.hpp>
#include <xercesc/sax2/XMLReaderFactory.hpp>
#include <xercesc/util/TransService.hpp>
#include <xercesc/util/XMLUni.hpp>

#include "common/failure.h"
#include "generated/embedded.h"

namespace besd {

namespace {

using xercesc::XMLUni;

std::string utf8(const XMLCh* text) {
  return reinterpret_cast<const char*>(xercesc::TranscodeToStr(text, "UTF-8").str());
}

std::unique_ptr<xercesc::InputSource> source_of(std::string_view text, const std::string& name) {
  return std::make_unique<xercesc::MemBufInputSource>(reinterpret_cast<const XMLByte*>(text.data()),
                                                      text.size(), name.c_str());
}

// A reader is not thread-safe, so each thread has its own reader. The readers share only the locked grammar
// pool.
class ValidatingReader : public xercesc::DefaultHandler {
 public:
  explicit ValidatingReader(xercesc::XMLGrammarPool* pool)
      : reader(xercesc::XMLReaderFactory::createXMLReader(xercesc::XMLPlatformUtils::fgMemoryManager, pool)) {
    for (const XMLCh* feature : {XMLUni::fgSAX2CoreValidation, XMLUni::fgXercesUseCachedGrammarInParse,
                                 XMLUni::fgXercesDisableDefaultEntityResolution})
      reader->setFeature(feature, true);
    for (const XMLCh* feature :
         {XMLUni::fgXercesDynamic, XMLUni::fgXercesLoadExternalDTD, XMLUni::fgXercesLoadSchema})
      reader->setFeature(feature, false);
    reader->setErrorHandler(this);
  }

  void error(const xercesc::SAXParseException& problem) override {
    errors.push_back({static_cast<long>(problem.getLineNumber()), utf8(problem.getMessage())});
  }
  void fatalError(const xercesc::SAXParseException& problem) override { error(problem); }
  xercesc::InputSource* resolveEntity(const XMLCh* /*public_id*/, const XMLCh* system_id) override {
    const std::string name = "xsd/" + utf8(system_id);
    return source_of(embedded_files().at(name), name).release();
  }

  std::unique_ptr<xercesc::SAX2XMLReader> reader;
  std::vector<SchemaError> errors;
};

// Locked, so that threads can share the pool. The pool lives as long as the process.
xercesc::XMLGrammarPool* load_grammars() {
  xercesc::XMLPlatformUtils::Initialize();
  auto* pool = new xercesc::XMLGrammarPoolImpl();
  ValidatingReader loader(pool);
  loader.reader->setEntityResolver(&loader);
  for (const auto& [name, text] : embedded_files()) {
    if (!name.starts_with("xsd/")) continue;
    const auto source = source_of(text, std::string(name));
    loader.reader->loadGrammar(*source, xercesc::Grammar::SchemaGrammarType, /*toCache=*/true);
    if (!loader.errors.empty()) fail("{}:{}: {}", name, loader.errors[0].line, loader.errors[0].message);
  }
  pool->lockPool();
  return pool;
}

}  // namespace

std::vector<SchemaError> validate_against_schemas(std::string_view xml) {
  static xercesc::XMLGrammarPool* const pool = load_grammars();
  thread_local ValidatingReader validator(pool);
  validator.errors.clear();
  validator.reader->parse(*source_of(xml, "document"));
  return validator.errors;
}

}  // namespace besd
