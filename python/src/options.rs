//! Dictionaries of options as the library's builders.

use std::str::FromStr;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use susan_kernel::formats::ReadOptions;
use susan_kernel::{EdgeWeight, EndWeights, Error, Expression, Kernel, KernelBuilder, OptionName, Size};

use crate::errors;

pub struct Given<'a, 'py>(pub &'a Bound<'py, PyDict>);

impl<'py> Given<'_, 'py> {
    /// `None` for an option that is absent or None.
    pub fn value<T: FromPyObjectOwned<'py>>(&self, name: &str, expected: &str) -> PyResult<Option<T>> {
        let value = self.0.get_item(name)?.filter(|value| !value.is_none());
        value
            .map(|value| value.extract().map_err(|_| errors::of_option(name, format!("{value:?} is not {expected}"))))
            .transpose()
    }

    pub fn count<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Option<T>> {
        self.value(name, "a whole number from 0, or is far too large")
    }

    pub fn number(&self, name: &str) -> PyResult<Option<f64>> {
        self.value(name, "a number")
    }

    fn numbers(&self, name: &str) -> PyResult<Option<Vec<f64>>> {
        self.value(name, "a sequence of numbers")
    }

    fn text(&self, name: &str) -> PyResult<Option<String>> {
        self.value(name, "a string")
    }

    fn switch(&self, name: &str) -> PyResult<bool> {
        self.value(name, "True or False").map(Option::unwrap_or_default)
    }

    fn choice<T: FromStr<Err = Error>>(&self, name: &str) -> PyResult<Option<T>> {
        self.text(name)?.map(|text| text.parse().map_err(errors::of_kernel)).transpose()
    }

    /// For a type that serves several options.
    fn parsed<T>(&self, option: OptionName, parse: fn(OptionName, &str) -> Result<T, Error>) -> PyResult<Option<T>> {
        self.text(option.as_str())?.map(|text| parse(option, &text).map_err(errors::of_kernel)).transpose()
    }

    /// Of the vertices, and of the edges.
    pub fn expressions(&self) -> PyResult<[Option<Expression>; 2]> {
        let parsed = |option| self.parsed(option, Expression::parse_for);
        Ok([parsed(OptionName::VertexKernel)?, parsed(OptionName::EdgeKernel)?])
    }

    /// The start and the stop weights.
    pub fn ends(&self) -> PyResult<[Option<EndWeights>; 2]> {
        let parsed = |option| self.parsed(option, EndWeights::parse_for);
        Ok([parsed(OptionName::Start)?, parsed(OptionName::Stop)?])
    }

    /// A number of bytes, or a text such as "2G".
    fn memory(&self) -> PyResult<Option<u64>> {
        let bytes = self.number("memory").map(|bytes| bytes.map(|bytes| bytes.to_string()));
        let text = bytes.or_else(|_| self.value("memory", "a number of bytes, or a size such as \"2G\""))?;
        text.map(|text| text.parse().map(|Size(bytes)| bytes).map_err(errors::of_kernel)).transpose()
    }

    /// Where the kernel runs, but for its pool and monitor.
    pub fn runtime(&self) -> PyResult<KernelBuilder> {
        let (device, verify) = (self.choice("device")?.unwrap_or_default(), self.choice("verify")?.unwrap_or_default());
        Ok(Kernel::builder()
            .device(device)
            .verify(verify)
            .memory(self.memory()?)
            .skip_refused(self.switch("skip_refused")?))
    }

    pub fn kernel(&self) -> PyResult<KernelBuilder> {
        let column = self.count("edge_weight").map(|column| column.map(EdgeWeight::Column));
        let ([vertex_kernel, edge_kernel], [start, stop]) = (self.expressions()?, self.ends()?);
        Ok(self
            .runtime()?
            .series(self.choice("series")?)
            .coefficients(self.numbers("coefficients")?)
            .lambdas(self.value("lam", "\"auto\", a number or a sequence of numbers")?)
            .attribute(self.choice("attribute")?)
            .bandwidth(self.count("bandwidth")?)
            .depth(self.count("depth")?)
            .shape(self.numbers("shape")?)
            .vertex_expression(vertex_kernel)
            .edge_expression(edge_kernel)
            .edge_weight(column.or_else(|_| self.choice("edge_weight"))?)
            .matrix(self.choice("matrix")?)
            .start_weights(start)
            .stop_weights(stop)
            .min_length(self.count("min_length")?)
            .max_length(self.count("max_length")?)
            .matching(self.choice("matching")?)
            .marginalized(self.number("marginalized")?)
            .product(self.choice("product")?)
            .solver(self.choice("solver")?)
            .tolerance(self.number("tolerance")?)
            .core_framework(self.switch("core_framework")?)
            .normalize(self.switch("normalize")?))
    }

    pub fn reading(&self) -> PyResult<ReadOptions> {
        let names = |name| self.value(name, "a sequence of strings").map(Option::unwrap_or_default);
        let mut options = ReadOptions::default();
        options.directed = self.value("directed", "True, False or None")?;
        options.vertex_table = self.value("vertex_table", "a path")?;
        options.class_table = self.value("class_table", "a path")?;
        options.class_field = self.text("class_field")?;
        options.smiles_field = self.text("smiles_field")?;
        options.perceive = self.switch("perceive")?;
        options.keep_missing_targets = self.switch("skip_missing_targets")?;
        options.name_field = self.text("name_field")?;
        options.vertex_label_field = self.text("vertex_label_field")?;
        options.edge_label_field = self.text("edge_label_field")?;
        options.weight_field = self.text("weight_field")?;
        options.vertex_attribute_fields = names("vertex_attribute_fields")?;
        options.edge_attribute_fields = names("edge_attribute_fields")?;
        options.vertex_fields = names("vertex_fields")?;
        options.edge_fields = names("edge_fields")?;
        options.label_by_id = self.switch("label_by_id")?;
        options.elements = self.switch("elements")?;
        options.threshold = self.number("threshold")?;
        options.negative_weights = self.choice("negative_weights")?;
        options.keep_diagonal = self.switch("keep_diagonal")?;
        options.read_as = self.choice("read_as")?;
        options.graph_field = self.text("graph_field")?;
        options.missing_as_zero = self.switch("missing_as_zero")?;
        options.symmetrize = self.choice("symmetrize")?;
        options.needs_labels = self.value("needs_labels", "True or False")?;
        options.drop_hydrogens = self.switch("drop_hydrogens")?;
        options.skip_unreadable = self.switch("skip_unreadable")?;
        Ok(options)
    }
}
