// Package directio reads and writes TCP sockets without telling Go's scheduler of each system call.
//
// The scheduler takes a call that lasts over 20 µs for one that blocks, as a busy socket's write often does. It then
// hands the processor to another thread, and keeps its monitor waking every 20 µs to look for more. A socket of Go's
// never blocks, so all of that is waste. Waiting, deadlines and closing remain package net's.
//
// These calls also do not wake that monitor after an idle spell, so preemption resumes only at the program's next
// timer or ordinary system call. The node has several timers a second.
package directio
