"""The presentation kit. It knows nothing about regression.

Describe a report with the records of `text`, `document` and `chart`, then hand it on:

    render   to_html(report), to_pdf(report)
    drawing  to_figure(chart), to_image(chart, "png")
    exports  to_csv(table), to_markdown(table), to_latex(table)
"""
