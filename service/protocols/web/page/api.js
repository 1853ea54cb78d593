// The JSON routes, and the parts of their answers that the page uses.

/**
 * @typedef {{kind: string, model?: string, configured: number, available?: number, utilization?: number}} ResourceTotals
 * @typedef {{state?: string, stale?: boolean, sampledAt?: string, nodesMeasured?: number,
 *   reason?: string, reasonBy?: string, reasonSince?: string,
 *   processorsConfigured?: number, processorsAllocated?: number, processorsAvailable?: number,
 *   processorsBusy?: number, processorUtilization?: number, loadAverage?: number,
 *   memoryConfigured?: number, memoryAllocated?: number, memoryUnallocated?: number,
 *   memoryUsed?: number, memoryFree?: number, memoryFreeSource?: string,
 *   resources: ResourceTotals[], processors?: {number: number, utilization: number}[]}} Status
 * @typedef {{name: string, hostlist?: string, nodeCount?: number, processors?: number, memoryBytes?: number,
 *   architecture?: string, traits: string[], resources: {kind: string, model?: string, count: number}[],
 *   status: Status}} ClusterNode
 * @typedef {{id: number, state: string, subState?: string, userName: string, owner?: string, name?: string,
 *   submitted: string, started?: string, ended?: string, nodes?: string, reasonText?: string}} Activity
 * @typedef {{accepting: boolean, scheduler?: {reachable: boolean, ageSeconds?: number},
 *   nodes: ClusterNode[], cluster: ClusterNode, activities: Activity[], nextCursor?: string}} Answer
 * @typedef {{content: Node[], answer: Answer}} View
 */

/** The service understood the request, and said no. */
export class Refusal extends Error {}

/**
 * @param {"nodes" | "activities"} route
 * @param {Record<string, string> | URLSearchParams} parameters
 * @returns {Promise<Answer>}
 */
export async function ask(route, parameters) {
  const stop = new AbortController();
  setTimeout(() => stop.abort(), 20000);
  // Through the cache, this would wait behind the same request from a page that was left while it refreshed.
  const options = /** @type {const} */ ({ cache: "no-store", signal: stop.signal });
  const response = await fetch(`${location.origin}/api/v1/${route}?${new URLSearchParams(parameters)}`, options);
  const body = await response.json();
  if (!response.ok) throw new Refusal(body.error);
  return body;
}
