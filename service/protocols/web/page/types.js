// The parts of the JSON API's answers that the page uses. No browser loads this file; only the type checker reads it.

/**
 * @typedef {{accepting?: boolean, scheduler?: {reachable: boolean, ageSeconds?: number}}} ServiceState
 * @typedef {{owner: string, ownerKind: string, role: string, userName?: string, session?: {id: string, readOnly: boolean}}} Identity
 *
 * @typedef {{kind: string, model?: string, configured: number, allocated?: number, available?: number,
 *   utilization?: number, measured?: number, busy?: number, nodesMeasured?: number}} ResourceTotals
 * @typedef {{nodes: number, processorNodes: number, processors: number, freeMemoryNodes: number, memoryBytes: number,
 *   usedMemoryNodes: number}} Coverage
 * @typedef {{state?: string, stale?: boolean, odd?: string[], sampledAt?: string, coverage?: Coverage,
 *   reason?: string, reasonBy?: string, reasonSince?: string, activities?: number[],
 *   processorsConfigured?: number, processorsAllocated?: number, processorsAvailable?: number,
 *   processorsBusy?: number, processorUtilization?: number, loadAverage?: number,
 *   memoryConfigured?: number, memoryAllocated?: number, memoryUnallocated?: number,
 *   memoryUsed?: number, memoryFree?: number,
 *   resources?: ResourceTotals[], processors?: {number: number, utilization: number}[]}} Status
 * @typedef {Status & {at: string}} PastStatus
 * @typedef {{name: string, hostlist?: string, nodeCount?: number, processors?: number, memoryBytes?: number,
 *   traits: string[], resources: {kind: string, model?: string, count: number}[],
 *   status: Status, history?: PastStatus[]}} ClusterNode
 * @typedef {{when: string, failed: {constraint: string, nodes: number, lasting: boolean, resource?: string}[],
 *   expectedWaitSeconds?: number, expectedWaitLowSeconds?: number, expectedWaitHighSeconds?: number}} Verdict
 * @typedef {ServiceState & {nodes: ClusterNode[], cluster: ClusterNode, verdict?: Verdict}} Nodes
 * @typedef {ServiceState & {verdict?: Verdict, whyNever?: string, waitsFor?: string[], isArray?: boolean}} Preview
 * @typedef {{name: string, state: string, open: boolean, isDefault?: boolean, hostlist?: string, nodeCount?: number,
 *   processors?: number, processorsAvailable?: number, maxSeconds?: number, maxNodes?: number, maxProcessorsPerNode?: number,
 *   maxMemoryPerNode?: number, maxMemoryPerProcessor?: number, runningJobs?: number, waitingJobs?: number,
 *   longestWaitSeconds?: number, medianWaitSeconds?: number, p90WaitSeconds?: number}} Partition
 *
 * @typedef {{requestedProcessors?: number, requestedMemoryBytes?: number, requestedGpus?: number, requestedSeconds?: number,
 *   wallSeconds?: number, usedProcessors?: number, processorEfficiency?: number, processorCoverage?: number,
 *   peakMemoryBytes?: number, memoryCoverage?: number, gpuUtilization?: number, idleGpus?: number, gpuCoverage?: number}} Figures
 * @typedef {{at: string, usedProcessors?: number, usedMemoryBytes?: number, gpuUtilization?: number}} UsePoint
 * @typedef {Figures & {nodes: (Figures & {name: string})[], series: UsePoint[], advice: {code: string, text: string}[],
 *   elements?: {started: number, outOfMemory: number, outOfTime: number, least: Figures, median: Figures, most: Figures}}} Use
 * @typedef {Figures & {id: number, state: string, subState?: string, held?: boolean, cancelRequested?: boolean,
 *   reason?: string, userName: string, owner?: string,
 *   name?: string, project?: string, partition?: string,
 *   localId?: string, nodes?: string, exitCode?: number, reasonText?: string,
 *   submitted: string, estimatedStart?: string, started?: string, ended?: string, arrayId?: number, arrayIndex?: number,
 *   arraySize?: number, arrayFinished?: number, arrayFailed?: number, arrayCancelled?: number,
 *   files?: string, fileBytes?: number, expires?: string, rerunOf?: number, rerunAs?: number,
 *   retried?: number, retryReason?: string,
 *   waste?: Figures & {kinds: string[], size: number}}} Job
 * @typedef {ServiceState & {activities: Job[], matchedActivities?: number, nextCursor?: string}} Jobs
 * @typedef {{command?: string[], script?: string, arguments?: string[], errorsGoToOutput?: boolean,
 *   chdir?: string, here?: string, isSweep: boolean,
 *   after?: number[], afterAny?: number[], inFrom?: string[]}} Request
 * @typedef {{name: string, kind: string, size?: number, target?: string, unchangedInput?: boolean}} JobFile
 * @typedef {{keys: Record<string, string>, period?: string, jobs: number, processorSeconds?: number, measuredProcessorSeconds?: number, usedProcessorSeconds?: number,
 *   gpuSeconds?: number, measuredGpuSeconds?: number, usedGpuSeconds?: number, jobsWithUnknownGpus?: number,
 *   medianWaitSeconds?: number, p90WaitSeconds?: number}} ReportRow
 * @typedef {{since: string, until: string, rows: ReportRow[], total: ReportRow,
 *   gaps?: {since: string, until: string, why: string}[]}} Report
 */

/**
 * One of the page's views. `source` names the data that an address needs: addresses with the same source share it.
 * `settled` gives the address that means the same to every reader at any time.
 * `render` is called with no data until the first has come, and with a problem if the service refused.
 * @template {ServiceState} Data
 * @typedef {{tab: string, source: (query: URLSearchParams) => string,
 *   title: (query: URLSearchParams, data?: Data) => string, pauseSeconds?: (data: Data) => number,
 *   settled?: (query: URLSearchParams) => URLSearchParams,
 *   load: (query: URLSearchParams, earlier?: Data) => Promise<Data>,
 *   render: (query: URLSearchParams, data?: Data, problem?: string) => import("./dom.js").Child}} View
 */

export {};
