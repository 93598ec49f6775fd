//! The trained model as a contender: tuned and fitted on each training part, and scored on the test part.

use super::learn::Prediction;
use super::search::{Tested, Trial};
use super::{Choice, ContenderKind, KernelOutcome, Setting};
use crate::train::Trainer;
use crate::{Graph, Monitor, Result};

pub(super) fn outcome(
    name: &str,
    trainer: &Trainer,
    graphs: &[Graph],
    trial: Trial<'_>,
    monitor: &Monitor,
) -> Result<KernelOutcome> {
    let (Trial { targets, splits, metric, .. }, mut all) = (trial, Vec::new());
    let pick = |places: &[usize]| Vec::from_iter(places.iter().map(|&graph| graphs[graph].clone()));
    for (place, split) in splits.iter().enumerate() {
        let (train, mut trainer) = (split.train(), trainer.clone());
        let share = |done: usize| done as f64 / splits.len() as f64;
        trainer.kernel = trainer.kernel.monitor(monitor.part(share(place)..share(place + 1)));
        let predictor = trainer.train_unchecked(&pick(&train), &targets.select(&train));
        let predictor = predictor.map_err(|error| error.among(&train))?;
        let found =
            predictor.with_monitor(monitor.part(share(place + 1)..share(place + 1))).predict(&pick(&split.test))?;
        if let Some(refusal) = found.refused.first() {
            return Err(refusal.error.clone().among(&split.test));
        }
        let spec = predictor.kernel().spec();
        let choice = Choice {
            setting: Setting { series: Some(spec.series), lambda: spec.lambdas.first().copied(), ..Setting::default() },
            c: predictor.covariance().noise.recip(),
            validation: predictor.validation().scores.get(&metric).copied().unwrap_or(f64::NAN),
        };
        let prediction = Prediction::of_model(targets, &split.test, found.values.to_vec(), &found.probabilities);
        all.push((Tested { choice, prediction }, found.deviations.to_vec()));
    }
    let (tested, deviations): (Vec<Tested>, _) = all.into_iter().unzip();
    let settings = tested[0].choice;
    Ok(KernelOutcome { deviations, ..trial.outcome(name.into(), ContenderKind::Model, settings, tested) })
}
