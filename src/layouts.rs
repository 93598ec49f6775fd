//! The tiles that a GPU would get, for the benchmark that counts their instructions. It needs no device.

use crate::accuracy::self_kernel;
use crate::error::Result;
use crate::fitted::Fitted;
use crate::plan::{Side, values_program};
use crate::routes::Pairs;
use crate::routes::gpu::{Batch, TileLayout};

impl Fitted {
    /// Shows `visit` the tiles of every `spacing`-th job of the Gram matrix, job by job, with the job's pairs.
    #[doc(hidden)]
    pub fn visit_gpu_tiles(
        &self,
        limits: &wgpu::Limits,
        spacing: usize,
        mut visit: impl FnMut(usize, &[TileLayout]),
    ) -> Result<()> {
        let (context, set) = (self.context(), self.set());
        let graphs: Vec<usize> = (0..set.len()).collect();
        self_kernel::require(context, set, &graphs)?;
        let sorted = Side::new(context, set, &self.select(&graphs).parts(&graphs, 0), false, |_, _| None).graphs;
        let groups: Vec<_> = sorted.groups_in(0..sorted.blocks.len()).map(|blocks| sorted.joined(blocks)).collect();
        let jobs = (0..groups.len()).flat_map(|row| (row..groups.len()).map(move |column| (row, column)));
        for pairs in jobs.step_by(spacing).map(|(row, column)| Pairs { rows: groups[row], columns: groups[column] }) {
            if let Some(program) = values_program(context, pairs, [true; 2]) {
                visit(pairs.len(), &Batch::new(context, limits, 0.0).layouts(pairs, program));
            }
        }
        Ok(())
    }
}
