// The server's JSON. Zxids and session ids are hex, and times are RFC 3339.

/**
 * @typedef {{id?: number, address?: string, role: string, zxid?: string, lag?: number, znodes?: number,
 *   connections?: number, version?: string, problem?: string, console?: string, drained?: boolean}} Member
 * @typedef {{state: string, zxid: string, lagMs: number, fault?: string, problem?: string, standby?: boolean}} Shipping
 * @typedef {{state: string, timeline: number, asOf: string, stalenessMs: number, maxStalenessMs: number, problem?: string}} Replica
 * @typedef {{members: Member[], shipping?: Shipping, leader?: number}} Ensemble
 * @typedef {{scheme: string, id: string}} Identity
 * @typedef {Member & {zxid: string, znodes: number, uptimeMs: number, sessions: number, ephemerals: number,
 *   watches: number, dataBytes: number, requests: number, latencySumMs: number,
 *   shipping?: Shipping, replica?: Replica, viewer: Identity[]}} Server
 *
 * @typedef {{zxid: string, time: string}} Point
 * @typedef {{timeline: number, origin: string, created: string, base: string, forkedAt?: string, last: string,
 *   restorable: {from: Point, to: Point}[], newestSnapshots: Point[], snapshots: number, segments: number,
 *   bytes: number}} Timeline
 * @typedef {{bucket: string, asOf: string, retired: boolean, timelines: Timeline[]}} Bucket
 *
 * @typedef {{client: string, established: string, timeoutMs: number, received: number, sent: number,
 *   queued: number, lastOperation?: string, meanLatencyMs: number}} Connection
 * @typedef {{id: string, ephemeralCount: number, watchedCount: number}} SessionCounts
 * @typedef {SessionCounts & {connection: Connection}} ConnectedSession
 * @typedef {SessionCounts & {connection?: Connection, elsewhere?: Connection & {member: number}, expiresInMs?: number,
 *   skipped?: Source[], ephemerals: List<string>, watched: List<Watched>}} Session
 * @typedef {{path: string, kinds: string[], sessions?: number}} Watched
 * @typedef {List<{id: string, member?: number, client: string, kinds: string[]}> & {skipped?: Source[]}} Watchers
 *
 * @typedef {{requests: number, bytes: number, serverMs: number, slowedMs: number}} Load
 * @typedef {{session: string, member?: number, address: string, identities?: string[]}} Client
 * @typedef {{path?: string, below?: boolean}} Place
 * @typedef {{id?: number, address?: string, problem?: string}} Source
 * @typedef {Client & Place & {operation: string, bytes: number, latencyMs: number, time: string}} SlowRequest
 * @typedef {{members: Source[], total: Load, sessions: (Client & Load)[], addresses: ({address: string} & Load)[],
 *   paths: (Place & Load)[], slowest: SlowRequest[]}} Top
 *
 * @typedef {{czxid: string, mzxid: string, pzxid: string, ctime: string, mtime: string, version: number,
 *   cversion: number, aversion: number, ephemeralOwner?: string, dataLength: number, numChildren: number}} Stat
 * @typedef {Identity & {permissions: string[]}} Access
 * @typedef {{path: string, mode: string, ttlMs?: number, stat: Stat, acl: Access[],
 *   preview: string | null, indented?: string}} Znode
 * @typedef {{name: string, mode: string, dataLength: number, numChildren: number}} Child
 * @typedef {{previous: string, next: string}} Neighbours
 * @typedef {Neighbours & {items: Child[], total: number, hidden: number}} Descendants
 *
 * @typedef {{stage: string, done: number, total: number}} Progress
 * @typedef {Point & {timeline: number, znodes: number, mayLag: boolean, notes?: string[]}} PastPoint
 * @typedef {{length: number, form: string, diff: string[], hasBefore: boolean, isCut: boolean}} DataChange
 * @typedef {{role: string, address?: string, users?: string[], partial?: boolean}} Author
 * @typedef {Point & {before: string, timeline: number, operation: string, within: string, path: string, session?: string,
 *   author?: Author, data?: DataChange, acl?: Access[], aclBefore?: Access[]}} Version
 * @typedef {Neighbours & {items: Version[], end: "limit" | "window" | "gap" | "damage", reached: string, damage?: string,
 *   unshippedAfter?: string}} Versions
 */

/**
 * @template T
 * @typedef {Neighbours & {items: T[], more: number, hidden: number}} List
 */

export {};
