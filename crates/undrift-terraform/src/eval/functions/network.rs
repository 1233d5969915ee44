//! Functions on IP address ranges.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use super::{ANY, Function, reading};
use crate::eval::value::{Outcome, Unknown, Value};

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "cidrcontains" => reading(2..=2, cidrcontains),
        "cidrhost" => reading(2..=2, cidrhost),
        "cidrnetmask" => reading(1..=1, |args| match network(&args[0].text()?)? {
            IpNet::V4(network) => Ok(network.netmask().to_string().into()),
            IpNet::V6(_) => Err(Unknown::invalid("an IPv6 range has no netmask")),
        }),
        "cidrsubnet" => reading(3..=3, cidrsubnet),
        "cidrsubnets" => reading(1..=ANY, cidrsubnets),
        _ => return None,
    })
}

fn cidrcontains(args: &[Value]) -> Outcome {
    let (outer, inner) = (network(&args[0].text()?)?, args[1].text()?);
    let inner = inner.parse::<IpAddr>().map(IpNet::from).or_else(|_| network(&inner))?;
    if outer.max_prefix_len() != inner.max_prefix_len() {
        return Err(Unknown::invalid("two addresses are of different families"));
    }
    Ok(outer.contains(&inner).into())
}

/// A negative number counts from the range's end.
fn cidrhost(args: &[Value]) -> Outcome {
    let (range, host) = (network(&args[0].text()?)?, args[1].integer()?);
    let last = bits(range.hostmask());
    let offset = if host < 0 {
        last.checked_sub(host.unsigned_abs() - 1)
    } else {
        Some(host.unsigned_abs())
    };
    let offset = offset.filter(|&offset| offset <= last).ok_or_else(does_not_fit)?;
    Ok(address(range, offset).to_string().into())
}

fn cidrsubnet(args: &[Value]) -> Outcome {
    let range = network(&args[0].text()?)?;
    let (length, size) = subnet(range, args[1].natural()?)?;
    let number = u128::try_from(args[2].integer()?)
        .map_err(|_| Unknown::because("a subnet's number is negative"))?;
    let offset = number
        .checked_mul(size)
        .filter(|&it| it <= bits(range.hostmask()))
        .ok_or_else(does_not_fit)?;
    Ok(format!("{}/{length}", address(range, offset)).into())
}

fn cidrsubnets(args: &[Value]) -> Outcome {
    let range = network(&args[0].text()?)?;
    let (mut free, mut subnets) = (Some(0_u128), Vec::new());
    for extra in &args[1..] {
        let extra = Some(extra.natural()?).filter(|&extra| extra > 0).ok_or_else(does_not_fit)?;
        let (length, size) = subnet(range, extra)?;
        let offset = free.and_then(|free| free.checked_next_multiple_of(size));
        let offset = offset.filter(|&it| it <= bits(range.hostmask())).ok_or_else(does_not_fit)?;
        subnets.push(format!("{}/{length}", address(range, offset)));
        free = offset.checked_add(size);
    }
    Ok(Value::list(subnets))
}

fn network(text: &str) -> Outcome<IpNet> {
    // Terraform reads the parts of an IPv4 address as decimal, whatever zeros lead them.
    let parts: Option<Vec<u8>> =
        text.split(['.', '/']).map(|it| it.parse().ok().filter(|_| !it.starts_with('+'))).collect();
    let parsed = match parts.as_deref() {
        Some(&[a, b, c, d, length])
            if text.rsplit('.').next().is_some_and(|last| last.contains('/')) =>
        {
            IpNet::new(Ipv4Addr::new(a, b, c, d).into(), length).ok()
        }
        _ => text.parse().ok(),
    };
    parsed.map(|it| it.trunc()).ok_or_else(|| Unknown::invalid("a string is not a CIDR range"))
}

/// The prefix length and the size of a subnet whose prefix is longer by `extra` bits.
fn subnet(range: IpNet, extra: usize) -> Outcome<(usize, u128)> {
    let length = usize::from(range.prefix_len()).saturating_add(extra);
    let host_bits =
        usize::from(range.max_prefix_len()).checked_sub(length).ok_or_else(does_not_fit)?;
    Ok((length, 1_u128.checked_shl(host_bits as u32).unwrap_or(u128::MAX)))
}

fn bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

fn address(range: IpNet, offset: u128) -> IpAddr {
    let bits = bits(range.network()) | offset;
    match range {
        IpNet::V4(_) => Ipv4Addr::from_bits(bits as u32).into(),
        IpNet::V6(_) => Ipv6Addr::from_bits(bits).into(),
    }
}

fn does_not_fit() -> Unknown {
    Unknown::invalid("a subnet or a host does not fit its range")
}
