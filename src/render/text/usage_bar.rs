const WIDTH: u128 = 8;

/// Only a limit that is reached gets a full bar, and only a limit that is unused gets an empty one.
pub fn usage_bar(used: u64, limit: u64) -> String {
    let most = if used < limit { WIDTH - 1 } else { WIDTH };
    let filled = (u128::from(used) * WIDTH)
        .div_ceil(limit.max(1).into())
        .min(most);
    let bar = "#".repeat(filled as usize) + &".".repeat((WIDTH - filled) as usize);
    format!("[{bar}]")
}
