"""The presentation kit. It knows nothing about regression.

Describe a report with the records of `text`, `document` and `chart`, then hand it on:

    render   to_html(report), to_pdf(report)
    drawing  to_figure(chart), to_image(chart, "png")
    exports  to_csv(table), to_markdown(table), to_latex(table)

`Report.tables()` and `Report.figures()` list what can be exported. The other modules are inner
workings: `layout` turns a chart into a `scene` of shapes, which `drawing` paints with matplotlib,
and `view` numbers and formats a report for `templating`.
"""
