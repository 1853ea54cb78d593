// The route table, and what guards every route: compressed bodies, other web sites, and logins. The router
// knows no protocol. Routes are added before the server starts, and only read afterwards.
#pragma once

#include "service/protocols/auth/authenticator.h"
#include "service/protocols/routes/route.h"

namespace besd {

struct RouterSettings {
  std::string public_url;  // "https://host:port/prefix". If empty, the request's Host.
  size_t body_bytes = 0;
  // Told of every response, on the thread that gives the response.
  std::function<void(const Response&, std::chrono::duration<double> took)> answered;
};

class Router {
 public:
  Router(RouterSettings settings, Authenticator& authenticator, WorkerPool& parsing);

  void add(Route route) { routes_.push_back(std::move(route)); }
  const std::vector<Route>& routes() const { return routes_; }
  // Called on a network thread.
  void handle(Request request, Respond respond);

 private:
  void give_token_proofs(const SharedVisit& visit) const;
  void inflate(const SharedVisit& visit);
  void find_route(const SharedVisit& visit) const;
  void authenticate(const Route& route, const SharedVisit& visit) const;

  const RouterSettings settings_;
  Authenticator& authenticator_;
  WorkerPool& parsing_;
  std::vector<Route> routes_;
};

}  // namespace besd
