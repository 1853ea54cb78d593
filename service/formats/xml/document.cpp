#include "service/formats/xml/document.h"

#include <algorithm>
#include <mutex>

// The guards below read counts that newer releases of libxml2 discourage, and offer no function for.
#define XML_DEPRECATED_MEMBER

#include <fmt/format.h>
#include <libxml/SAX2.h>
#include <libxml/parser.h>
#include <libxml/parserInternals.h>
#include <libxml/xpathInternals.h>

#include "common/handle.h"

namespace besd {

namespace {

constexpr int most_attributes = 256;
constexpr int most_namespaces = 512;
constexpr size_t longest_namespace = 1024;
constexpr size_t most_nodes = 300'000;

std::string_view view(const xmlChar* text) {
  return text != nullptr ? reinterpret_cast<const char*>(text) : "";
}

const xmlChar* xml_chars(const std::string& text) { return reinterpret_cast<const xmlChar*>(text.c_str()); }

// The state of one parse, which libxml2's callbacks reach through the context. The state keeps the first
// error.
struct Parsing {
  std::string_view unread;
  int deepest = 0;
  xmlParserCtxt* context = nullptr;
  size_t nodes = 0;
  std::optional<XmlError> error;

  static Parsing& of(void* context) {
    return *static_cast<Parsing*>(static_cast<xmlParserCtxt*>(context)->_private);
  }

  void note(const std::string& message) {
    if (!error) error.emplace(message, xmlSAX2GetLineNumber(context));
  }
  void stop(const std::string& message) {
    note(message);
    xmlStopParser(context);
  }
  // False, with the parser stopped, once there are too many.
  bool count_nodes(size_t more) {
    nodes += more;
    if (nodes > most_nodes) stop(fmt::format("the XML has more than {} elements and attributes", most_nodes));
    return nodes <= most_nodes;
  }
};

bool element_is_overloaded(const xmlParserCtxt& context) {
  constexpr int slots_per_attribute = 5 * 4;  // Five pointers each, in an array that doubles.
  return context.maxatts > most_attributes * slots_per_attribute || context.nsNr > 2 * most_namespaces;
}

// libxml2 compares each attribute of an element with all the others, before any callback. Feeding libxml2 in
// pieces is the one way to stop an element with a million attributes in time.
int read_piece(void* state, char* buffer, int size) {
  auto& parsing = *static_cast<Parsing*>(state);
  if (parsing.context != nullptr && element_is_overloaded(*parsing.context)) {
    parsing.note("an element has too many attributes or namespaces");
    return -1;
  }
  const size_t count = parsing.unread.copy(buffer, size);
  parsing.unread.remove_prefix(count);
  return static_cast<int>(count);
}

void start_element(void* context, const xmlChar* name, const xmlChar* prefix, const xmlChar* uri,
                   int namespace_count, const xmlChar** namespaces, int attribute_count, int defaulted,
                   const xmlChar** attributes) {
  Parsing& parsing = Parsing::of(context);
  const auto too_long = [](const xmlChar* text) { return view(text).size() > longest_namespace; };
  if (std::any_of(namespaces, namespaces + 2 * namespace_count, too_long)) {
    parsing.stop(fmt::format("a namespace is longer than {} bytes", longest_namespace));
  } else if (parsing.context->nodeNr >= parsing.deepest) {
    parsing.stop(fmt::format("the XML nests deeper than {} levels (limits.nesting)", parsing.deepest));
  } else if (parsing.count_nodes(1 + attribute_count + namespace_count)) {
    xmlSAX2StartElementNs(context, name, prefix, uri, namespace_count, namespaces, attribute_count, defaulted,
                          attributes);
  }
}

void install_guards(xmlSAXHandler& handler) {
  handler.startElementNs = start_element;
  handler.internalSubset = [](void* context, const xmlChar* /*name*/, const xmlChar* /*public_id*/,
                              const xmlChar* /*system_id*/) {
    Parsing::of(context).stop("a DOCTYPE (DTD) is not allowed");
  };
  handler.comment = [](void* context, const xmlChar* text) {
    if (Parsing::of(context).count_nodes(1)) xmlSAX2Comment(context, text);
  };
  handler.processingInstruction = nullptr;
  handler.serror = [](void* context, auto* error) {
    const bool only_an_odd_uri = error->code == XML_WAR_NS_URI || error->level == XML_ERR_WARNING;
    if (only_an_odd_uri) return;
    const std::string_view message = error->message != nullptr ? error->message : "";
    // Only the first line: the next can quote the text, which may be a password.
    const std::string_view first_line = message.substr(0, message.find('\n'));
    Parsing::of(context).note("the XML is not well-formed: " + printable(first_line));
  };
}

std::string dump(xmlDoc* document) {
  const Handle<xmlOutputBuffer, xmlOutputBufferClose> output(xmlAllocOutputBuffer(nullptr));
  xmlNodeDumpOutput(output.get(), document, xmlDocGetRootElement(document), 0, 0, "UTF-8");
  return {reinterpret_cast<const char*>(xmlOutputBufferGetContent(output.get())),
          xmlOutputBufferGetSize(output.get())};
}

std::string text_under(const xmlNode* first) {
  std::string text;
  for (const xmlNode* node = first; node != nullptr; node = node->next) {
    if (node->type == XML_TEXT_NODE) text += view(node->content);
  }
  return text;
}

// Editors and here-documents leave blank lines before the declaration, which XML forbids.
std::string_view blanks_before_declaration(std::string_view text) {
  const std::string_view blanks = text.substr(0, text.find_first_not_of(" \t\r\n"));
  if (!text.substr(blanks.size()).starts_with("<?xml")) return "";
  return blanks;
}

}  // namespace

XmlDocument::XmlDocument(std::string_view text, int deepest) {
  static std::once_flag initialised;
  std::call_once(initialised, xmlInitParser);
  const std::string_view skipped = blanks_before_declaration(text);
  Parsing parsing{.unread = text.substr(skipped.size()), .deepest = deepest};
  const Handle<xmlParserCtxt, xmlFreeParserCtxt> context(
      xmlCreateIOParserCtxt(nullptr, nullptr, read_piece, nullptr, &parsing, XML_CHAR_ENCODING_NONE));
  parsing.context = context.get();
  context->_private = &parsing;
  context->input->line += static_cast<int>(std::ranges::count(skipped, '\n'));
  xmlCtxtUseOptions(context.get(),
                    XML_PARSE_NONET | XML_PARSE_NOCDATA | XML_PARSE_BIG_LINES | XML_PARSE_HUGE);
  install_guards(*context->sax);
  xmlParseDocument(context.get());
  document_ = {context->myDoc, xmlFreeDoc};
  if (parsing.error) throw XmlError(*parsing.error);
  if (context->wellFormed == 0 || !root()) throw XmlError("the XML is not well-formed", 1);
}

XmlElement XmlDocument::root() const { return XmlElement(xmlDocGetRootElement(document_.get())); }

XmlDocument::XmlDocument(xmlDoc* owned) : document_(owned, xmlFreeDoc) {}

XmlDocument XmlDocument::copy() const { return XmlDocument(xmlCopyDoc(document_.get(), 1)); }

XmlElement XmlDocument::element_at(const XmlPlace& place) const {
  XmlElement element = root();
  for (const size_t step : place.steps) element = element.children().at(step);
  return element;
}

std::optional<XmlPlace> XmlDocument::first_match(const std::string& path,
                                                 const std::map<std::string, std::string>& spaces) const {
  const Handle<xmlXPathContext, xmlXPathFreeContext> context(xmlXPathNewContext(document_.get()));
  context->node = xmlDocGetRootElement(document_.get());
  context->opLimit = 2'000'000;
  context->error = [](void* /*data*/, auto* /*error*/) {};
  for (const auto& [prefix, space] : spaces)
    xmlXPathRegisterNs(context.get(), xml_chars(prefix), xml_chars(space));
  const Handle<xmlXPathObject, xmlXPathFreeObject> found(xmlXPathEval(xml_chars(path), context.get()));
  if (!found || found->type != XPATH_NODESET)
    throw XmlError("it is not an XPath 1.0 path, has a prefix that is not bound, or takes too long", 0);
  if (found->nodesetval == nullptr || found->nodesetval->nodeNr == 0) return std::nullopt;

  xmlNode* node = found->nodesetval->nodeTab[0];
  XmlPlace place;
  if (node->type == XML_ATTRIBUTE_NODE) place.attribute = view(node->name);
  if (node->type == XML_ATTRIBUTE_NODE || node->type == XML_TEXT_NODE) node = node->parent;
  if (node->type != XML_ELEMENT_NODE) return std::nullopt;
  for (; node->parent->type == XML_ELEMENT_NODE; node = node->parent) {
    const std::vector<XmlElement> siblings = XmlElement(node->parent).children();
    place.steps.insert(place.steps.begin(), std::ranges::find(siblings, XmlElement(node)) - siblings.begin());
  }
  return place;
}

std::string_view XmlElement::name() const { return node_ != nullptr ? view(node_->name) : ""; }

std::string_view XmlElement::space() const {
  if (node_ == nullptr || node_->ns == nullptr) return "";
  return view(node_->ns->href);
}

std::string XmlElement::written_name() const {
  const bool prefixed = node_->ns != nullptr && node_->ns->prefix != nullptr;
  if (!prefixed) return std::string(name());
  return fmt::format("{}:{}", view(node_->ns->prefix), name());
}

std::string XmlElement::full_name() const { return fmt::format("{{{}}}{}", space(), name()); }

long XmlElement::line() const { return xmlGetLineNo(node_); }

std::vector<XmlElement> XmlElement::children() const {
  std::vector<XmlElement> elements;
  for (xmlNode* node = xmlFirstElementChild(node_); node != nullptr; node = xmlNextElementSibling(node))
    elements.emplace_back(node);
  return elements;
}

XmlElement XmlElement::child(std::string_view named) const {
  xmlNode* node = xmlFirstElementChild(node_);
  while (node != nullptr && view(node->name) != named) node = xmlNextElementSibling(node);
  return XmlElement(node);
}

std::string XmlElement::text() const { return node_ != nullptr ? text_under(node_->children) : ""; }

std::optional<std::string> XmlElement::attribute(std::string_view named) const {
  if (node_ == nullptr) return std::nullopt;
  for (const xmlAttr* attribute = node_->properties; attribute != nullptr; attribute = attribute->next) {
    // Some toolkits put xsi:type on every value. xsi:type is never the Type of a password.
    const bool is_schemas =
        attribute->ns != nullptr && view(attribute->ns->href).ends_with("/XMLSchema-instance");
    if (!is_schemas && same_ignoring_case(view(attribute->name), named))
      return std::string(trim(text_under(attribute->children)));
  }
  return std::nullopt;
}

bool XmlElement::has_attribute_in(std::string_view in_space, std::string_view named) const {
  const std::string space(in_space);
  const std::string name(named);
  return xmlHasNsProp(node_, xml_chars(name), xml_chars(space)) != nullptr;
}

std::vector<std::pair<std::string, std::string>> XmlElement::plain_attributes() const {
  std::vector<std::pair<std::string, std::string>> attributes;
  for (const xmlAttr* attribute = node_->properties; attribute != nullptr; attribute = attribute->next) {
    const bool xmls_own =
        attribute->ns != nullptr && view(attribute->ns->href).starts_with("http://www.w3.org/");
    if (xmls_own) continue;
    attributes.emplace_back(view(attribute->name), trim(text_under(attribute->children)));
  }
  return attributes;
}

void XmlElement::set_text(const std::string& text) const {
  xmlNodeSetContent(node_, nullptr);
  xmlNodeAddContent(node_, xml_chars(text));
}

void XmlElement::set_content(XmlElement other) const {
  xmlNodeSetContent(node_, nullptr);
  for (xmlNode* child = other.node_->children; child != nullptr; child = child->next)
    xmlAddChild(node_, xmlDocCopyNode(child, node_->doc, 1));
}

void XmlElement::set_attribute(std::string_view named, const std::string& value) const {
  for (const xmlAttr* attribute = node_->properties; attribute != nullptr; attribute = attribute->next) {
    if (view(attribute->name) == named) xmlSetNsProp(node_, attribute->ns, attribute->name, xml_chars(value));
  }
}

void XmlElement::insert_copy(XmlElement element, XmlElement before) const {
  xmlNode* copy = xmlDocCopyNode(element.node_, node_->doc, 1);
  if (before) {
    xmlAddPrevSibling(before.node_, copy);
  } else {
    xmlAddChild(node_, copy);
  }
}

void XmlElement::remove() const {
  xmlUnlinkNode(node_);
  xmlFreeNode(node_);
}

void XmlElement::move_to_space(std::string_view space, std::string prefix) const {
  const std::string uri(space);
  xmlNs* declared = xmlSearchNsByHref(node_->doc, node_, xml_chars(uri));
  while (declared == nullptr) {
    // xmlNewNs fails if the element already declares the prefix, so the next try has a longer prefix.
    declared = xmlNewNs(node_, xml_chars(uri), xml_chars(prefix));
    prefix += '_';
  }
  xmlSetNs(node_, declared);
}

std::string XmlElement::serialise() const {
  const Handle<xmlDoc, xmlFreeDoc> copy(xmlNewDoc(nullptr));
  xmlNode* root = xmlDocCopyNode(node_, copy.get(), 1);
  xmlDocSetRootElement(copy.get(), root);
  std::string text = dump(copy.get());
  if (!contains(text, ":type=\"")) return text;
  // The copy declares only the prefixes of names. xsi:type has a prefix in its value.
  for (const xmlNode* above = node_->parent; above != nullptr && above->type == XML_ELEMENT_NODE;
       above = above->parent) {
    for (const xmlNs* space = above->nsDef; space != nullptr; space = space->next) {
      if (space->prefix != nullptr) xmlNewNs(root, space->href, space->prefix);
    }
  }
  return dump(copy.get());
}

std::string xml_escaped(std::string_view text) {
  std::string escaped;
  append_xml_escaped(escaped, text);
  return escaped;
}

void append_xml_escaped(std::string& xml, std::string_view text) {
  const auto is_special = [](char c) {
    return c == '<' || c == '>' || c == '&' || c == '"' || c == '\r' || c == '\n' || c == '\t';
  };
  if (is_plain_ascii(text) && std::ranges::none_of(text, is_special)) {
    xml += text;
    return;
  }
  for (const char c : clean_text(text)) {
    if (is_special(c)) {
      xml += fmt::format("&#{};", int{c});
    } else {
      xml += c;
    }
  }
}

}  // namespace besd
