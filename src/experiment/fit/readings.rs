//! The readings of one sample, from its values to its result.

use super::estimates::Estimates;
use super::groups::Groups;
use super::ladder::Ladder;
use super::outliers::{far_size, index_of, outlying_lines};
use super::places::{self, Known};
use super::survey::Survey;
use super::tally::FitPlan;
use super::{FEWEST_VALUES, Fit, rounding, verdict};
use crate::data::sample::{Lines, Sample};
use crate::error::Result;
use crate::report::known;
use crate::results::FitResult;
use crate::watch::Phase;

/// Most samples are read this often.
pub const READINGS: u64 = 3;

pub struct Readings<'a> {
    pub fit: &'a Fit,
    pub phase: &'a Phase<'a>,
}

/// A sample's estimates, and its largest absolute value.
struct Fitted {
    result: FitResult,
    largest_value: f64,
}

impl Readings<'_> {
    pub fn result(&self, sample: &Sample) -> Result<FitResult> {
        let sample = &sample.opened()?.with_scales_read(self.phase)?;
        let survey = sample.why_unreadable().is_none().then(|| self.survey(sample)).transpose()?;
        let skipped = sample.why_unreadable().map(|reason| format!("it {reason}"));
        let skipped = skipped.or_else(|| why_skipped(survey.as_ref()?).map(String::from));
        let found = match (&survey, &skipped) {
            (Some(survey), None) => self.findings(&as_surveyed(sample, survey), survey)?,
            _ => FitResult { verdict: verdict::SKIPPED.into(), ..FitResult::default() },
        };
        let [samples, nan, infinite, zeros_left_out] = survey.map_or([0; 4], |survey| {
            [survey.finite(), survey.counts.nan, survey.counts.infinite, survey.zeros_left_out]
        });
        let shape = Vec::from_iter(sample.shape.iter().map(u64::to_string)).join("x");
        Ok(FitResult {
            file: sample.file.clone(),
            name: sample.name.clone(),
            shape,
            samples,
            nan,
            infinite,
            zeros_left_out,
            skipped,
            scaled_by: sample.scaled_by(),
            ..found
        })
    }

    fn survey(&self, sample: &Sample) -> Result<Survey> {
        Survey::of(sample, self.fit.centre, self.phase)
    }

    fn findings(&self, sample: &Sample, survey: &Survey) -> Result<FitResult> {
        let Fitted { mut result, largest_value } = self.fitted(sample, survey)?;
        let mut far =
            far_size(survey, verdict::is_heavy(&result.levels)).min(verdict::too_far_for_its_order(&result.levels));
        result.peak_ratio = result.peak.zip(result.sample_rms).map(|(peak, rms)| peak / rms);
        let has_places = sample.counted().is_none() && !sample.is_in_column_order();
        if let Some(peak) = result.peak.filter(|_| has_places) {
            let known =
                Known { centre: survey.centre, threshold: result.levels[0].threshold, peak, far, largest_value };
            let lines = self.add_places(sample, &known, &mut result)?;
            far = far.min(self.add_rest(sample, lines, &mut result)?);
        }
        (result.verdict, result.verdict_level) = verdict::verdict(&result, far);
        Ok(result)
    }

    fn fitted(&self, sample: &Sample, survey: &Survey) -> Result<Fitted> {
        // A tail cannot start at a size of 0, as it would in a sparse array.
        let level = self.fit.level.max(1.0 - survey.share_off_centre() / 2.0);
        let counted = (1.0 - self.fit.window[0] / 100.0).min(0.99 * survey.share_off_centre());
        let groups = match sample.counted().is_some() || survey.counts.is_sorted() {
            true => Groups::independent(sample.len()),
            false => Groups::new(&sample.stored_shape()),
        };
        let plan = FitPlan::new(survey, Ladder::new(survey, 1.0 - level, counted), groups);
        let tally = match sample.counted() {
            Some(rows) => plan.tally_counted(rows),
            None => sample.scan(self.phase, |stretch| plan.tally(stretch))?,
        };
        let result = Estimates::new(survey, &plan, &tally, sample.blurred_step()).result(level, self.fit.window);
        Ok(Fitted { result, largest_value: tally.largest_value.0 })
    }

    /// Gives the rows and columns that it has named.
    fn add_places(&self, sample: &Sample, settled: &Known, r: &mut FitResult) -> Result<Lines> {
        let (places, row_len) = (places::read(sample, settled, self.phase)?, sample.row_len());
        let lines = outlying_lines(&places, settled.far, [sample.len() / row_len, row_len]);
        r.peak_index = places.largest.first().map_or(Vec::new(), |&(_, place)| index_of(place, &sample.shape));
        (r.outlier_rows, r.outlier_columns) = (lines.rows.clone(), lines.columns.clone());
        [r.error_int8, r.error_int8_rows, r.error_fp8, r.error_int4_blocks] = places.rounding.errors().map(known);
        [r.error_int8_normal, r.error_int8_rows_normal, r.error_fp8_normal, r.error_int4_blocks_normal] =
            rounding::of_normal_values(sample.len(), row_len).map(known);
        Ok(lines)
    }

    /// Fits what is left without some lines. Gives the size that is too far for it, since they may have hidden the bulk.
    fn add_rest(&self, sample: &Sample, lines: Lines, r: &mut FitResult) -> Result<f64> {
        let rest = Some(lines).filter(|lines| !lines.is_empty()).map(|lines| sample.without(lines));
        let survey = rest.as_ref().map(|rest| self.survey(rest)).transpose()?;
        let Some((rest, survey)) = rest.zip(survey).filter(|(_, survey)| why_skipped(survey).is_none()) else {
            return Ok(f64::INFINITY);
        };
        let of_rest = self.fitted(&as_surveyed(&rest, &survey), &survey)?.result;
        (r.order_rest, r.order_rest_se) = (of_rest.order, of_rest.order_se);
        Ok(far_size(&survey, verdict::is_heavy(&of_rest.levels)) + (survey.centre - r.centre.unwrap_or(0.0)).abs())
    }
}

fn as_surveyed(sample: &Sample, survey: &Survey) -> Sample {
    if survey.zeros_left_out > 0 { sample.with_zeros_missing() } else { sample.clone() }
}

fn why_skipped(survey: &Survey) -> Option<&'static str> {
    match survey.different() {
        0 => Some("no finite value"),
        _ if survey.finite() + survey.counts.infinite < FEWEST_VALUES => Some("too small, with under 100 values"),
        1 if survey.counts.infinite == 0 => Some("constant"),
        1 | 2 => Some("a mask, with only two values"),
        _ => (!survey.is_in_range()).then_some("out of range, with sizes above 1e290 or all below 1e-290"),
    }
}
