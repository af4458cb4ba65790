// Package quicksilver replicates configuration: one root takes the writes, an ordered log carries them
// down a tree of replicas, and every read is answered on the machine that asks.
//
// A write is acknowledged once it is on the root's disk, and only then sent on. Every store shows the
// result of some prefix of the log: never part of a batch, and never data that failed a check.
// A replica that is cut off keeps serving, also after a restart, and [Stats] says how stale it is.
//
// Reads take no lock and never wait for a writer. While the data fits in [Options.MemoryBytes] they
// never touch the disk, and [Store.AppendValue] does not allocate.
//
// A replica shows an entry before its own disk has it. So its reads are monotonic within one process
// and one epoch, and no further: after a crash it may show an older state until it has caught up, and
// a new epoch may take writes back. To read your own write on a replica, call [Store.WaitFor].
//
// There is no election. If the root is lost, writes stop until [Store.Promote] or [Store.Restore]
// starts a new epoch, and each says which writes survive.
//
// The stream between stores is authenticated but not encrypted. Serve [Store.Handler] over TLS if the
// values are secret.
package quicksilver
