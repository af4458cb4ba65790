/* The redirector: it unwraps a tunnel packet for this server, or sends it on. twin.Decide is its twin. */
#include <linux/pkt_cls.h>

#include "gue.h"
#include "hooks.h"
#include "quote.h"

#define TCP_SYN 0x02
#define TCP_ACK 0x10
/* The most that is read behind the inner IP headers: an ICMP header, then a quote up to its ports. */
#define TRANSPORT_REACH 72
/*
 * How far an acknowledgement may lie from a socket's number, and still be meant for it: by a SYN or a FIN. A
 * namesake's number is as good as random, so any more would swallow that share of them.
 */
#define SEQUENCE_SLACK 1

/* The order of daisychain.Stats. */
enum { KEPT, SENT_ON, COOKIES, MALFORMED, BAD_TAG, NOT_VIP, NOT_MEMBER, FAILED, COUNTERS };

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__uint(value_size, 8 * COUNTERS);
} counters SEC(".maps");

/* Where this kernel keeps the sequence numbers of closed and of half-open sockets, or zero if it does not say. */
const volatile u32 closed_sequence_at, half_open_sequence_at;

static __always_inline int drop(u64 *counter)
{
	++*counter;
	return TC_ACT_SHOT;
}

/* Makes the first length bytes readable, or all of a shorter packet. */
static __always_inline void reach(struct __sk_buff *skb, u32 length)
{
	u32 readable = (u8 *)(long)skb->data_end - (u8 *)(long)skb->data;
	if (unlikely(readable < length && readable < skb->len))
		bpf_skb_pull_data(skb, length < skb->len ? length : skb->len);
}

union tuple {
	struct bpf_sock_tuple tuple;
	u64 words[5];
};

static __always_inline u32 tuple_of_packet(union tuple *u, const u8 *ip, const u8 *transport, long is_ipv6)
{
	if (!is_ipv6) {
		u->words[0] = *(u64 *)(ip + 12);
		u->words[1] = *(u32 *)transport;
		return sizeof(u->tuple.ipv4);
	}
	for (int i = 0; i < 4; i++)
		u->words[i] = ((u64 *)(ip + 8))[i];
	u->words[4] = *(u32 *)transport;
	return sizeof(u->tuple.ipv6);
}

static __always_inline u32 tuple_of_ends(union tuple *u, const struct ends *ends, long is_ipv6)
{
	u32 ports = bpf_htons(ends->client_port) | (u32)bpf_htons(ends->vip_port) << 16;
	if (!is_ipv6) {
		u->words[0] = bpf_cpu_to_be64(ends->client_high | ends->vip_high >> 32);
		u->words[1] = ports;
		return sizeof(u->tuple.ipv4);
	}
	u->words[0] = bpf_cpu_to_be64(ends->client_high);
	u->words[1] = bpf_cpu_to_be64(ends->client_low);
	u->words[2] = bpf_cpu_to_be64(ends->vip_high);
	u->words[3] = bpf_cpu_to_be64(ends->vip_low);
	u->words[4] = ports;
	return sizeof(u->tuple.ipv6);
}

static __always_inline int has_udp_socket(struct __sk_buff *skb, union tuple *u, u32 size)
{
	struct bpf_sock *socket = bpf_sk_lookup_udp(skb, &u->tuple, size, BPF_F_CURRENT_NETNS, 0);
	if (!socket)
		return 0;
	u32 state = socket->state;
	asm volatile("/* the verifier forbids one load for both kinds of socket */" : "+r"(state));
	bpf_sk_release(socket);
	return state == BPF_TCP_ESTABLISHED;
}

/* The helpers that cast a socket refuse those of a Multipath TCP listener, which Go opens by default. */
static __always_inline int is_near(struct bpf_sock *socket, u32 offset, u32 sequence)
{
	const u8 *address;
	u32 expected;
	if (!offset || bpf_probe_read_kernel(&address, sizeof(address), &socket) || bpf_probe_read_kernel(&expected, sizeof(expected), address + offset))
		return 1;
	return expected - sequence + SEQUENCE_SLACK <= 2 * SEQUENCE_SLACK;
}

/*
 * A closed or half-open socket may only be a namesake of a connection on the second hop: a client
 * reuses its port, or repeats its SYN, after the slots were swapped. The sequence number tells.
 */
static __always_inline int is_meant_for(struct bpf_sock *socket, u32 state, u32 sequence)
{
	if (state == BPF_TCP_TIME_WAIT)
		return is_near(socket, closed_sequence_at, sequence);
	return state != BPF_TCP_NEW_SYN_RECV || is_near(socket, half_open_sequence_at, sequence);
}

static __always_inline int holds_tcp(struct __sk_buff *skb, u8 *ip, u8 *tcp, long is_ipv6, u64 *count)
{
	if ((tcp[13] & (TCP_SYN | TCP_ACK)) == TCP_SYN)
		return 1;
	union tuple u;
	struct bpf_sock *socket = bpf_skc_lookup_tcp(skb, &u.tuple, tuple_of_packet(&u, ip, tcp, is_ipv6), BPF_F_CURRENT_NETNS, 0);
	if (!socket)
		return 0;
	u32 state = socket->state;
	int holds = 1;
	if (unlikely(state == BPF_TCP_LISTEN)) {
		holds = !bpf_tcp_check_syncookie(socket, ip, is_ipv6 ? 40 : 20, (void *)tcp, 20);
		count[COOKIES] += holds;
	} else if (unlikely(state != BPF_TCP_ESTABLISHED) && tcp[13] & TCP_ACK) {
		holds = is_meant_for(socket, state, be32(tcp + 8));
	}
	bpf_sk_release(socket);
	return holds;
}

static __always_inline int holds_quoted(struct __sk_buff *skb, u8 *icmp, u8 *end, long is_ipv6)
{
	struct ends ends;
	union tuple u;
	if (!read_quote(icmp, end, is_ipv6, &ends))
		return 1;
	u32 size = tuple_of_ends(&u, &ends, is_ipv6);
	if (ends.protocol == UDP)
		return has_udp_socket(skb, &u, size);
	struct bpf_sock *socket = bpf_skc_lookup_tcp(skb, &u.tuple, size, BPF_F_CURRENT_NETNS, 0);
	if (!socket)
		return 0;
	u32 state = socket->state;
	bpf_sk_release(socket);
	return state != BPF_TCP_LISTEN && state != BPF_TCP_TIME_WAIT; /* a closed socket has no use for an error */
}

static __always_inline int holds(struct __sk_buff *skb, u8 *ip, u8 *transport, u8 *end, u8 protocol, long is_ipv6, u64 *count)
{
	union tuple u;
	if (likely(protocol == TCP))
		return transport + 20 > end || holds_tcp(skb, ip, transport, is_ipv6, count);
	if (protocol == UDP)
		return has_udp_socket(skb, &u, tuple_of_packet(&u, ip, transport, is_ipv6));
	return protocol != (is_ipv6 ? ICMPV6 : ICMP) || holds_quoted(skb, transport, end, is_ipv6);
}

static __always_inline int unwrap(struct __sk_buff *skb, int inner_ipv6, const int outer_ipv6)
{
	int excess = overhead(outer_ipv6);
	if (inner_ipv6 != outer_ipv6) {
		/* Before Linux 6.3 only this call changes the packet's protocol. It resizes the outer header. */
		u16 type = outer_ipv6 ? bpf_htons(0x0800) : bpf_htons(0x86dd);
		if (bpf_skb_change_proto(skb, type, 0) || bpf_skb_store_bytes(skb, 12, &type, sizeof(type), 0))
			return 0;
		excess = overhead(!outer_ipv6);
	}
	/* Without NO_CSUM_RESET, so that the kernel checks the inner checksum. */
	return !bpf_skb_adjust_room(skb, -excess, BPF_ADJ_ROOM_MAC, BPF_F_ADJ_ROOM_FIXED_GSO);
}

static __always_inline int redirect(struct __sk_buff *skb, const struct table *table, u64 *count, const int outer_ipv6)
{
	const int gue_offset = 14 + outer_ip_len(outer_ipv6) + 8;
	if (skb->protocol != (outer_ipv6 ? bpf_htons(0x86dd) : bpf_htons(0x0800)))
		return TC_ACT_UNSPEC;
	reach(skb, gue_offset);
	if (!is_for_tunnel(table, (u8 *)(long)skb->data + 14, (u8 *)(long)skb->data_end, outer_ipv6))
		return TC_ACT_UNSPEC;
	reach(skb, gue_offset + GUE_LEN + 40 + TRANSPORT_REACH);
	struct gue *gue = (void *)(long)skb->data + gue_offset;
	if ((void *)(gue + 1) > (void *)(long)skb->data_end)
		return drop(&count[MALFORMED]);
	u64 route = gue->route;
	if (unlikely(headers_len(route) > 40))
		reach(skb, gue_offset + GUE_LEN + headers_len(route) + TRANSPORT_REACH);

	u8 *data = (u8 *)(long)skb->data, *end = (u8 *)(long)skb->data_end;
	gue = (void *)data + gue_offset;
	enum tunnel_check check = check_tunnel(table, gue, end);
	if (unlikely(check != TUNNEL_GOOD))
		return drop(&count[check == TUNNEL_BAD_TAG ? BAD_TAG : MALFORMED]);
	u8 *ip = (u8 *)(gue + 1), *transport = frame_at(ip, end, headers_len(route), 8);
	long is_ipv6 = settled(gue->first_word == GUE_IPV6);
	u64 high, low = 0, next = (u16)(route >> ROUTE_NEXT);
	if (!transport || (is_ipv6 && ip + 40 > end))
		return drop(&count[MALFORMED]);
	if (is_ipv6)
		high = be64(ip + 24), low = be64(ip + 32);
	else
		high = be32(ip + 16) << 32;
	if (unlikely(!sets_at(table, high, low, is_ipv6)))
		return drop(&count[NOT_VIP]);
	if (unlikely((u16)(route >> ROUTE_TO) != table->self || (next && (next == table->self || !is_member(table, next)))))
		return drop(&count[NOT_MEMBER]);

	if (next && headers_len(route) && !holds(skb, ip, transport, end, route >> ROUTE_PROTOCOL, is_ipv6, count)) {
		u8 *udp = (u8 *)gue - 8;
		route = (route & ~(0xffffffffULL << ROUTE_TO)) | next << ROUTE_TO;
		*(u64 *)(udp + 12) = route;
		*(u64 *)(udp + 20) = tag_of(table->tag_keys[0], ip, is_ipv6, *(u64 *)transport, route);
		write_outer(table, data + 14, next, be16(udp + 4), *(u16 *)udp, outer_ipv6);
		return_to_sender(data, data);
		count[SENT_ON]++;
		return bpf_redirect(skb->ifindex, 0);
	}
	if (!unwrap(skb, is_ipv6, outer_ipv6))
		return drop(&count[FAILED]);
	count[KEPT]++;
	bpf_tail_call_static(skb, &foreshore_hooks, HOOK_CHAIN);
	return TC_ACT_UNSPEC;
}

SEC("tc")
int foreshore_redirect(struct __sk_buff *skb)
{
	u32 zero = 0;
	const struct table *table = current_table();
	u64 *count = bpf_map_lookup_elem(&counters, &zero);
	if (!table || !count)
		return TC_ACT_UNSPEC;
	return table->is_ipv6 ? redirect(skb, table, count, 1) : redirect(skb, table, count, 0);
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
