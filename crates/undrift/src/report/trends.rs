//! Trends as text: a chart of open findings, then a table of where they come from.

use jiff::SignedDuration;
use undrift_engine::triage::{Day, Tally, Trends};

use super::style::{FAINT, HINT, STRONG, count, paint, plain};
use super::tracking::elapsed;
use super::triage::{place, short_id};

const CHART_WIDTH: usize = 60;
const CHART_HEIGHT: usize = 6;
const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// The text cuts a longer split. JSON has the whole.
const MAX_ROWS: usize = 10;

pub(crate) fn text(trends: &Trends) -> String {
    let period = count(trends.days.len(), "day");
    let mut sections = vec![
        paint(STRONG, &format!("Open findings over the last {period}"))
            + "\n"
            + &chart(&trends.days),
    ];
    let splits = [
        ("Severity", &trends.by_severity),
        ("Origin", &trends.by_origin),
        ("Owner", &trends.by_owner),
        ("Stack", &trends.by_stack),
    ];
    let names = splits.iter().flat_map(|(_, split)| split.iter().take(MAX_ROWS));
    let width = names.map(|(name, _)| label(name).chars().count()).max().unwrap_or(0).clamp(8, 48);
    let filled = splits.into_iter().filter(|(_, split)| !split.is_empty());
    sections.extend(filled.map(|(title, split)| table(title, split, width)));

    if !trends.recurring.is_empty() {
        let lines = trends.recurring.iter().map(|(finding, times)| {
            let what = plain(format!("{}  {}", place(finding), finding.subject).trim_end());
            format!("  {}  opened {times} times  {what}\n", short_id(finding))
        });
        sections.push(paint(STRONG, "Came back") + "\n" + &lines.collect::<String>());
    }
    let Tally { open, overdue, opened, closed, median, ninetieth } = trends.total;
    let times = median.map(|_| {
        format!("; half took up to {} to resolve, and 90% up to {}", took(median), took(ninetieth))
    });
    sections.push(format!(
        "{open} open, {overdue} overdue; {opened} opened and {closed} closed in {period}{}\n",
        times.unwrap_or_default()
    ));
    sections.join("\n")
}

/// A bar for each day. Where they do not fit, a bar is the highest of several days.
fn chart(days: &[Day]) -> String {
    let (Some(first), Some(last)) = (days.first(), days.last()) else {
        return String::new();
    };
    let highest = |days: &[Day]| days.iter().map(|day| day.open).max().unwrap_or(0);
    let bars: Vec<_> = days.rchunks(days.len().div_ceil(CHART_WIDTH)).rev().map(highest).collect();
    let (top, thickness) = (highest(days), CHART_WIDTH / bars.len());
    let margin = top.to_string().len() + 2;
    let mut text = String::new();
    for row in (0..if top == 0 { 0 } else { CHART_HEIGHT }).rev() {
        let cell = |open: &usize| {
            let eighths = (open * CHART_HEIGHT * 8).div_ceil(top).saturating_sub(row * 8);
            EIGHTHS[eighths.min(8)].to_string().repeat(thickness)
        };
        let axis = if row + 1 == CHART_HEIGHT { format!("{top} ┤") } else { "│".into() };
        let cells = paint(HINT, bars.iter().map(cell).collect::<String>().trim_end());
        text += &format!("{axis:>width$}{cells}\n", width = margin + 2);
    }
    let width = bars.len() * thickness;
    let dates = format!("{}{:>rest$}", first.date, last.date.to_string(), rest = width - 10);
    text + &format!("{:>margin$} └{}\n{:margin$}  {dates}\n", 0, "─".repeat(width), "")
}

fn table(title: &str, split: &[(Option<String>, Tally)], width: usize) -> String {
    let columns = "open  overdue  opened  closed  median to resolve     90%";
    let mut text =
        format!("{}    {}\n", paint(STRONG, &format!("{title:<width$}")), paint(FAINT, columns));
    for (name, tally) in split.iter().take(MAX_ROWS) {
        let Tally { open, overdue, opened, closed, median, ninetieth } = *tally;
        text += &format!(
            "  {:<width$}  {open:>4}  {overdue:>7}  {opened:>6}  {closed:>6}  {:>17}  {:>6}\n",
            label(name),
            took(median),
            took(ninetieth),
        );
    }
    let rest = split.len().saturating_sub(MAX_ROWS);
    text.extend((rest > 0).then(|| format!("  and {rest} more\n")));
    text
}

fn label(name: &Option<String>) -> String {
    plain(name.as_deref().unwrap_or("(none)"))
}

fn took(time: Option<SignedDuration>) -> String {
    time.map_or_else(|| "-".into(), elapsed)
}

#[cfg(test)]
mod tests {
    use jiff::ToSpan;

    use super::*;

    fn drawn(open: impl IntoIterator<Item = usize>) -> String {
        let dates = jiff::civil::date(2027, 1, 1).series(1.day());
        let day = |(date, open)| Day { date, open, opened: 0, closed: 0 };
        let days: Vec<_> = dates.zip(open).map(day).collect();
        anstream::adapter::strip_str(&chart(&days)).to_string()
    }

    #[test]
    fn bars_are_to_scale_and_a_single_finding_shows() {
        let expected = "  100 ┤                              ███████████████
      │                              ███████████████
      │                              ███████████████
      │                              ██████████████████████████████
      │                              ██████████████████████████████
      │               ▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁██████████████████████████████
    0 └────────────────────────────────────────────────────────────
       2027-01-01                                        2027-01-04
";
        assert_eq!(drawn([0, 1, 100, 50]), expected);
    }

    #[test]
    fn any_period_fits() {
        for days in [1, 31, 60, 61, 121, 3660] {
            let chart = drawn((0..days).map(|day| day % 7));
            assert!(chart.lines().all(|line| line.chars().count() <= CHART_WIDTH + 5), "{chart}");
        }
    }
}
